// Operators that compare elements, or choose between them.
#include <cmath>
#include <cstdint>
#include <functional>

#include "ops/engines/broadcast.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

using RowLoop = void (*)(const Rows&);

template <class Compare>
struct Comparison {
  bool operator()(auto x) const { return Compare()(x[0], x[1]); }
};

template <class Compare>
RowLoop comparison_loop(DataType type) {
  switch (type) {
    case DataType::float32: return map_stateless<float, Comparison<Compare>>;
    case DataType::int32: return map_stateless<std::int32_t, Comparison<Compare>>;
    case DataType::int64: return map_stateless<std::int64_t, Comparison<Compare>>;
    case DataType::uint64: return map_stateless<std::uint64_t, Comparison<Compare>>;
    default: return map_stateless<double, Comparison<Compare>>;
  }
}

/// The narrowest type that has a loop, and holds every value of `type`.
DataType compared_as(DataType type) {
  if (type == DataType::int32) return type;
  return type == DataType::float32 || size_of(type) <= 2 ? DataType::float32 : wide_type(type);
}

Kernel compare(OpContext& op, RowLoop (*choose)(DataType), bool swapped = false) {
  Broadcast inputs = two_inputs(op);
  const DataType type = compared_as(inputs.common_type());
  return inputs.map_rows(
      DataType::boolean, type, DataType::boolean, [swapped, loop = choose(type)](const Rows& rows) {
        const void* operands[] = {rows.inputs[swapped ? 1 : 0], rows.inputs[swapped ? 0 : 1]};
        loop({operands, rows.output, rows.count, rows.kernels});
      });
}

/// Masks bits, so that the choice needs no branch and no number is changed.
template <class Word>
void choose_words(const Rows& rows) {
  const auto* __restrict conditions = static_cast<const std::uint8_t*>(rows.inputs[0]);
  const auto* __restrict yes = static_cast<const Word*>(rows.inputs[1]);
  const auto* __restrict no = static_cast<const Word*>(rows.inputs[2]);
  auto* __restrict y = static_cast<Word*>(rows.output);
  for (Index i = 0, count = rows.count; i < count; ++i) {
    const auto mask = static_cast<Word>(conditions[i] == 0 ? -1 : 0);
    y[i] = static_cast<Word>((yes[i] & ~mask) | (no[i] & mask));
  }
}

RowLoop choice_loop(std::size_t width) {
  if (width <= 2) return width == 1 ? choose_words<std::uint8_t> : choose_words<std::uint16_t>;
  return width == 4 ? choose_words<std::uint32_t> : choose_words<std::uint64_t>;
}

template <class Predicate>
Kernel classify(OpContext& op, const Predicate& predicate) {
  Broadcast input(op, 1);
  if (real_input(op, 0).type == DataType::float64) return input.map_as<double>(DataType::boolean, predicate);
  return input.map_as<float>(DataType::boolean, predicate);
}

}  // namespace

Kernel equal(OpContext& op) { return compare(op, comparison_loop<std::equal_to<>>); }
Kernel less(OpContext& op) { return compare(op, comparison_loop<std::less<>>); }
Kernel greater(OpContext& op) { return compare(op, comparison_loop<std::less<>>, true); }
Kernel less_or_equal(OpContext& op) { return compare(op, comparison_loop<std::less_equal<>>); }
Kernel greater_or_equal(OpContext& op) { return compare(op, comparison_loop<std::less_equal<>>, true); }

Kernel where(OpContext& op) {
  require(op.input(0).type == DataType::boolean, "the condition must be bool, not ", op.input(0).type);
  Broadcast inputs(op, 3);
  const DataType type = inputs.common_type(1);
  return inputs.map_rows(type, {{DataType::boolean, type, type}, type, choice_loop(size_of(type))});
}

Kernel is_nan(OpContext& op) {
  return classify(op, [](auto x) { return std::isnan(x[0]); });
}

Kernel is_inf(OpContext& op) {
  // Nothing equals NaN.
  const float low = op.flag("detect_negative", true) ? -INFINITY : NAN;
  const float high = op.flag("detect_positive", true) ? INFINITY : NAN;
  return classify(op, [=](auto x) { return (int{x[0] == low} | int{x[0] == high}) != 0; });
}

}  // namespace tilefold::ops
