// Operators that map categories to positions or to other values.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <map>

#include "ops/engines/staging.hpp"
#include "ops/ml/attributes.hpp"
#include "ops/ml/keys.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Finds the elements of an input in a list. NaN equals NaN, and of equal entries the last counts.
class Categories {
 public:
  /// With `truncates`, a floating-point input loses its fraction first.
  Categories(const Tensor& list, DataType input_type, bool truncates)
      : input_type_(input_type), truncates_(truncates) {
    const auto count = static_cast<Index>(list.bytes().size() / size_of(list.type()));
    for (Index i = 0; i < count; ++i) positions_[key_at(list.type(), list.bytes().data(), i)] = i;
  }

  [[nodiscard]] std::optional<Index> find(const RunContext& run, Index element) const {
    const auto found = positions_.find(key_at(input_type_, run.inputs[0], element));
    return found != positions_.end() ? std::optional(found->second) : std::nullopt;
  }

  static constexpr double cycles = 50;

 private:
  [[nodiscard]] ml::Key key_at(DataType type, const std::byte* elements, Index index) const {
    const std::byte* element = element_at(elements, index, size_of(type));
    if (!is_floating(input_type_)) {
      ml::Key key = 0;
      widen<ml::Key>(type, element, 1, {&key, 1});
      return key;
    }
    double number = 0;
    widen<double>(type, element, 1, {&number, 1});
    return ml::key_of(truncates_ ? std::trunc(number) : number);
  }

  DataType input_type_;
  bool truncates_;
  std::map<ml::Key, Index> positions_;
};

/// LabelEncoder's "keys" or "values", from whichever attribute has them.
Tensor encoder_list(OpContext& op, std::string_view prefix) {
  ml::refuse_strings(op, concat(prefix, "_strings"));
  std::optional<Tensor> found;
  for (const char* form : {"_int64s", "_floats", "_tensor"}) {
    std::optional<Tensor> list = op.tensor(concat(prefix, form));
    if (!list || (found && list->bytes().empty())) continue;
    require(!found || found->bytes().empty(), "it has more than one list of ", prefix);
    found = std::move(list);
  }
  require(found.has_value(), "it has no list of ", prefix);
  return *found;
}

/// The bytes of the value for an input that is not among the keys.
std::vector<std::byte> encoder_default(OpContext& op, DataType type) {
  op.ignore("default_string");
  const double real = op.real("default_float", -0.0F);
  std::vector<std::int64_t> integer = ml::integer_list(op, "default_int64");
  if (const std::optional<Tensor> given = op.tensor("default_tensor")) {
    require(given->type() == type && given->bytes().size() == size_of(type),
            "attribute 'default_tensor' must hold one ", type);
    return {given->bytes().begin(), given->bytes().end()};
  }
  integer.resize(1, -1);
  std::vector<std::byte> bytes(size_of(type));
  is_floating(type) ? narrow<double>({&real, 1}, type, bytes.data(), 1)
                    : narrow<std::int64_t>(integer, type, bytes.data(), 1);
  return bytes;
}

}  // namespace

Kernel label_encoder(OpContext& op) {
  const Value& input = op.input(0);
  const Tensor keys = encoder_list(op, "keys");
  const Tensor values = encoder_list(op, "values");
  const std::size_t width = size_of(values.type());
  const std::size_t count = keys.bytes().size() / size_of(keys.type());
  require(values.bytes().size() == count * width, "it has ", count, " keys, but ",
          values.bytes().size() / width, " values");
  require(is_floating(keys.type()) == is_floating(input.type), "its keys are ", keys.type(),
          ", but the input is ", input.type);
  std::vector<std::byte> otherwise = encoder_default(op, values.type());
  op.set_output(values.type(), input.shape);
  if (op.shapes_only()) return {};
  return [=, otherwise = std::move(otherwise), categories = Categories(keys, input.type, false),
          elements = input.count()](const RunContext& run) {
    run.workers.parallel_for(elements, Categories::cycles, [&](Range share, int) {
      for (Index i = share.begin; i < share.end; ++i) {
        const std::optional<Index> position = categories.find(run, i);
        std::memcpy(element_at(run.outputs[0], i, width),
                    position ? element_at(values.bytes().data(), *position, width) : otherwise.data(), width);
      }
    });
  };
}

Kernel one_hot_encoder(OpContext& op) {
  const Value& input = op.input(0);
  ml::refuse_strings(op, "cats_strings");
  const std::vector<std::int64_t> list = ml::integer_list(op, "cats_int64s");
  require(!list.empty(), "attribute 'cats_int64s' is missing");
  const bool allows_unknown = op.flag("zeros", true);
  const Index count = std::ssize(list);
  Shape shape = input.shape;
  shape.push_back(count);
  op.set_output(DataType::float32, shape);
  if (op.shapes_only()) return {};
  return [=, categories = Categories(Tensor::borrow({count}, list), input.type, true),
          elements = input.count()](const RunContext& run) {
    std::atomic<bool> met_unknown = false;
    run.workers.parallel_for(elements, Categories::cycles + static_cast<double>(count),
                             [&](Range share, int) {
                               std::fill_n(run.output() + share.begin * count, share.size() * count, 0.0F);
                               for (Index i = share.begin; i < share.end; ++i) {
                                 if (const std::optional<Index> position = categories.find(run, i)) {
                                   run.output()[i * count + *position] = 1;
                                 } else if (!allows_unknown) {
                                   met_unknown = true;
                                 }
                               }
                             });
    if (!met_unknown) return;
    Index first = 0;
    while (categories.find(run, first)) ++first;
    fail("element ", first, " of the input is not one of the categories, and attribute 'zeros' is 0");
  };
}

/// There are no maps, so the scores pass through. Their columns are in the order of the labels.
Kernel zip_map(OpContext& op) {
  const Value& scores = op.input(0);
  require_rank(scores, 1, 2);
  const std::size_t labels =
      ml::integer_list(op, "classlabels_int64s").size() + ml::text_list(op, "classlabels_strings").size();
  require(static_cast<Index>(labels) == scores.shape.back(), "it has ", labels, " labels, but the input is ",
          scores.shape);
  return identity(op);
}

}  // namespace tilefold::ops
