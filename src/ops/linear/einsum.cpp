// Einsum contracts its operands in pairs, from the left. Each contraction is one batched GEMM.
#include <algorithm>
#include <map>

#include "ops/engines/batched_gemm.hpp"
#include "ops/engines/convert.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/environment.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// A letter for each axis. The axes under an ellipsis are labelled 1, 2, ... from the last.
using Labels = std::string;
using Sizes = std::map<char, Index>;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

Labels ellipsis_labels(std::size_t count) {
  Labels labels;
  for (; count > 0; --count) labels += static_cast<char>(count);
  return labels;
}

/// The letters of a term, before and after any ellipsis.
struct Subscripts {
  explicit Subscripts(const std::string& text) : before(text.substr(0, text.find("..."))) {
    if (before.size() < text.size()) after = text.substr(before.size() + 3);
    require(std::ranges::all_of(decomposed_out(0), is_letter), "the equation has the bad term ", quote(text));
  }

  [[nodiscard]] Labels decomposed_out(std::size_t hidden_axes) const {
    return after ? before + ellipsis_labels(hidden_axes) + *after : before;
  }

  Labels before;
  std::optional<Labels> after;
};

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  Sizes sizes;
};

void add_operand(Equation& equation, const Subscripts& term, const Shape& shape) {
  const Labels labels =
      term.decomposed_out(shape.size() - std::min(shape.size(), term.decomposed_out(0).size()));
  require(labels.size() == shape.size(), "the equation does not suit an input of shape ", shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Index& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
    size = broadcast_shape({size}, {shape[axis]})[0];
    require(shape[labels.find(labels[axis])] == shape[axis], "the diagonal of ", shape, " is not square");
  }
  equation.inputs.push_back(labels);
}

Equation parse_equation(OpContext& op) {
  std::string text = op.text("equation");
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  require(std::cmp_equal(std::ranges::count(left, ',') + 1, op.input_count()), "the equation ", quote(text),
          " does not have a term for each input");

  Equation equation;
  for (std::size_t index = 0, begin = 0; index < op.input_count(); ++index) {
    const std::size_t end = left.find(',', begin);
    add_operand(equation, Subscripts(left.substr(begin, end - begin)), op.input(index).shape);
    begin = end + 1;
  }
  std::size_t hidden_axes = 0;
  for (const auto& [label, size] : equation.sizes) {
    if (!is_letter(label)) ++hidden_axes;
    if (is_letter(label) && std::ranges::count(left, label) == 1) equation.output += label;
  }
  equation.output = arrow == std::string::npos
                        ? ellipsis_labels(hidden_axes) + equation.output
                        : Subscripts(text.substr(arrow + 2)).decomposed_out(hidden_axes);
  for (const char label : equation.output) {
    require(equation.sizes.contains(label) && std::ranges::count(equation.output, label) == 1,
            "the output of ", quote(text), " has an unknown or repeated label");
  }
  return equation;
}

/// An input, the constant 1 or an intermediate result.
struct Operand {
  enum class Place : std::uint8_t { input, one, scratch, output };

  Place place = Place::one;
  std::size_t index = 0;  ///< of the input, or of the first byte among the intermediate results
  std::map<char, Index> strides{};
};

class Contractions {
 public:
  Contractions(const OpContext& op, Equation equation)
      : backend_(op.environment().backend()),
        type_(op.input(0).type),
        one_(scalar_of(type_, 1)),
        equation_(std::move(equation)) {
    Operand result;
    for (std::size_t index = 0; index < op.input_count(); ++index) {
      const Labels later = labels_after(index);
      Operand next = input(op.input(index), index);
      // Labels that no other operand has are summed out first, by a product with 1.
      Labels shared = later;
      for (const auto& [label, stride] : result.strides) shared += label;
      if (!std::ranges::all_of(next.strides, [&](const auto& axis) { return has(shared, axis.first); }))
        next = contract(next, {}, shared, op.input_count() == 1);
      result = index == 0 ? next : contract(result, next, later, index + 1 == op.input_count());
    }
    if (result.place != Operand::Place::output) copy(result, equation_.output, true);
  }

  [[nodiscard]] KernelInfo info() const { return {workspace_bytes_ + result_bytes_, 0, {}, flops_}; }

  void operator()(const RunContext& run) const {
    const auto target = [&](const Operand& operand) {
      if (operand.place == Operand::Place::output) return run.outputs[0];
      return run.workers.scratch<std::byte>(0) + workspace_bytes_ + operand.index;
    };
    const auto source = [&](const Operand& operand) -> const std::byte* {
      if (operand.place == Operand::Place::input) return run.inputs[operand.index];
      return operand.place == Operand::Place::one ? one_.bytes().data() : target(operand);
    };
    for (const Step& step : steps_) {
      if (step.copy) step.copy->run(source(step.a), target(step.result), run);
      if (step.gemm) step.gemm->run(source(step.a), source(step.b), target(step.result), run.workers);
    }
  }

 private:
  struct Step {
    Operand a;
    Operand b;
    Operand result;
    std::optional<StridedCopy> copy;
    std::optional<BatchedGemm> gemm;
  };

  [[nodiscard]] Labels labels_after(std::size_t input) const {
    Labels labels = equation_.output;
    while (++input < equation_.inputs.size()) labels += equation_.inputs[input];
    return labels;
  }

  /// Adding the strides of a repeated label walks its diagonal.
  [[nodiscard]] Operand input(const Value& value, std::size_t index) const {
    Operand operand{Operand::Place::input, index};
    for (std::size_t axis = 0; axis < value.rank(); ++axis) {
      if (value.shape[axis] != 1) operand.strides[equation_.inputs[index][axis]] += value.strides[axis];
    }
    return operand;
  }

  /// The operand repeats along labels that it lacks.
  [[nodiscard]] View view(const Operand& operand, const Labels& labels) const {
    View result;
    for (const char label : labels) {
      result.shape.push_back(equation_.sizes.at(label));
      result.strides.push_back(operand.strides.contains(label) ? operand.strides.at(label) : 0);
    }
    return result;
  }

  Operand allocate(const Labels& labels, bool is_output) {
    require(labels.size() <= max_rank, "an intermediate result has more than ", max_rank, " axes");
    const View planar = planar_view(view({}, labels).shape);
    Operand operand{is_output ? Operand::Place::output : Operand::Place::scratch, result_bytes_};
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      if (planar.shape[axis] != 1) operand.strides[labels[axis]] = planar.strides[axis];
    }
    const Index bytes = is_output ? 0 : checked_product({planar.count(), static_cast<Index>(size_of(type_))});
    result_bytes_ = static_cast<std::size_t>(
        checked_product({static_cast<Index>(result_bytes_) + round_up(bytes, cache_line)}));
    return operand;
  }

  Operand copy(const Operand& from, const Labels& labels, bool is_output) {
    Operand to = allocate(labels, is_output);
    steps_.push_back({from, from, to, StridedCopy(view(from, labels), view(to, labels), type_), {}});
    return to;
  }

  /// Copies the operand if its strides cannot merge the labels of the rows, and those of the columns.
  View matrices(Operand& operand, const Labels& batch, const Labels& rows, const Labels& columns) {
    Shape shape = view({}, batch).shape;
    shape.insert(shape.end(), {view({}, rows).count(), view({}, columns).count()});
    const Labels labels = batch + rows + columns;
    if (std::optional<View> in_place = reshaped(view(operand, labels), shape)) return *in_place;
    operand = copy(operand, labels, false);
    return planar_view(shape);
  }

  /// Sums a * b over the labels that are not `kept`.
  Operand contract(Operand a, Operand b, const Labels& kept, bool is_last) {
    Labels batch, rows, columns, depth, seen;
    Labels order = equation_.output;  // so that the result can often be written in place
    for (const Labels& labels : equation_.inputs) order += labels;
    for (const char label : order) {
      const bool in_a = a.strides.contains(label);
      const bool in_b = b.strides.contains(label);
      if (has(seen, label) || (!in_a && !in_b)) continue;
      seen += label;
      Labels& kept_group = in_a && in_b ? batch : (in_a ? rows : columns);
      (has(kept, label) ? kept_group : depth) += label;
    }
    const View left = matrices(a, batch, rows, depth);
    const BatchedGemm gemm(backend_, type_, left, matrices(b, batch, depth, columns));
    flops_ += gemm.info().flops;
    const auto workspace = round_up(static_cast<Index>(gemm.info().scratch_bytes), cache_line);
    workspace_bytes_ = std::max(workspace_bytes_, static_cast<std::size_t>(workspace));

    Labels wanted = equation_.output;
    std::erase_if(wanted, [&](char label) { return equation_.sizes.at(label) == 1; });
    Operand result = allocate(batch + rows + columns, is_last && batch + rows + columns == wanted);
    steps_.push_back({a, b, result, {}, gemm});
    return result;
  }

  Backend backend_;
  DataType type_;
  Tensor one_;
  Equation equation_;
  std::vector<Step> steps_;
  std::size_t workspace_bytes_ = 0;
  std::size_t result_bytes_ = 0;  ///< these follow the first worker's workspace
  double flops_ = 0;
};

}  // namespace

Kernel einsum(OpContext& op) {
  const DataType type = product_type(op);
  Equation equation = parse_equation(op);
  Shape shape;
  for (const char label : equation.output) shape.push_back(equation.sizes.at(label));
  op.set_output(type, shape);
  if (op.shapes_only()) return {};

  if (std::ranges::any_of(equation.sizes, [](const auto& axis) { return axis.second == 0; })) {
    return [bytes = op.output().byte_size()](const RunContext& run) {
      std::fill_n(run.outputs[0], bytes, std::byte{});
    };
  }
  Contractions contractions(op, std::move(equation));
  op.info = contractions.info();
  return contractions;
}

}  // namespace tilefold::ops
