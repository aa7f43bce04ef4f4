// Element-wise operators of several inputs, and Cast.
#include <cmath>
#include <type_traits>

#include "ops/broadcast.hpp"
#include "ops/copy.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

Broadcast two_inputs(OpContext& op) {
  if (op.opset() >= 7) return {op, 2};
  op.ignore("broadcast");
  if (!op.has_attribute("axis")) return {op, 2};
  return {op, 2, resolve_axis(op.integer("axis"), op.input(0).rank())};
}

template <class Function>
Kernel binary(OpContext& op, BinaryOp code, const Function& function) {
  Broadcast inputs = two_inputs(op);
  const DataType type = inputs.common_type();
  if (type == DataType::float32) return inputs.compute({{code, {0}, {1}}});
  return inputs.map(type, [function](auto x) { return function(x[0], x[1]); });
}

/// Combines any number of inputs, from the left.
template <class Function>
Kernel variadic(OpContext& op, BinaryOp code, const Function& function) {
  const std::size_t count = op.input_count();
  if (count == 1) return identity(op);
  Broadcast inputs(op, count);
  const DataType type = inputs.common_type();
  if (type == DataType::float32) {
    Formula formula{{code, {0}, {1}}};
    for (std::size_t index = 2; index < count; ++index) formula.push_back({code, {index - 2, true}, {index}});
    return inputs.compute(std::move(formula));
  }
  return inputs.map(type, [function, count](auto x) {
    auto result = x[0];
    for (std::size_t i = 1; i < count; ++i) result = static_cast<decltype(result)>(function(result, x[i]));
    return result;
  });
}

template <class Function>
Kernel comparison(OpContext& op, const Function& function) {
  Broadcast inputs = two_inputs(op);
  static_cast<void>(inputs.common_type());
  return inputs.map(DataType::boolean, [function](auto x) { return function(x[0], x[1]); });
}

constexpr auto plus = [](auto a, auto b) { return wrapping(a) + wrapping(b); };

template <class Wide>
Wide quotient(Wide a, Wide b) {
  if constexpr (std::is_integral_v<Wide>) require(b != 0, "an integer is divided by zero");
  if constexpr (std::is_same_v<Wide, std::int64_t>) {
    if (b == -1) return static_cast<Wide>(0 - wrapping(a));  // the lowest int64 would trap
  }
  return a / b;
}

/// Exact, where a double would round.
std::uint64_t integer_power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return wrapping(quotient<std::int64_t>(1, base));
  std::uint64_t result = 1;
  std::uint64_t square = wrapping(base);
  for (std::uint64_t bits = wrapping(exponent); bits != 0; bits /= 2, square *= square) {
    if (bits % 2 != 0) result *= square;
  }
  return result;
}

}  // namespace

Kernel add(OpContext& op) { return binary(op, BinaryOp::add, plus); }

Kernel sub(OpContext& op) {
  return binary(op, BinaryOp::subtract, [](auto a, auto b) { return wrapping(a) - wrapping(b); });
}

Kernel mul(OpContext& op) {
  return binary(op, BinaryOp::multiply, [](auto a, auto b) { return wrapping(a) * wrapping(b); });
}

Kernel div(OpContext& op) {
  return binary(op, BinaryOp::divide, [](auto a, auto b) { return quotient(a, b); });
}

Kernel sum(OpContext& op) { return variadic(op, BinaryOp::add, plus); }

Kernel max(OpContext& op) {
  return variadic(op, BinaryOp::max, [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; });
}

Kernel min(OpContext& op) {
  return variadic(op, BinaryOp::min, [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; });
}

Kernel pow(OpContext& op) {
  Broadcast inputs = two_inputs(op);
  const DataType type = op.input(0).type;
  if (is_floating(type) || is_floating(op.input(1).type)) {
    return inputs.map_as<double>(type, [](auto x) { return std::pow(x[0], x[1]); });
  }
  return inputs.map_as<std::int64_t>(type, [](auto x) { return integer_power(x[0], x[1]); });
}

Kernel equal(OpContext& op) { return comparison(op, std::equal_to()); }
Kernel less(OpContext& op) { return comparison(op, std::less()); }
Kernel greater(OpContext& op) { return comparison(op, std::greater()); }

Kernel where(OpContext& op) {
  require(op.input(0).type == DataType::boolean, "the condition must be bool, not ", op.input(0).type);
  Broadcast inputs(op, 3);
  return inputs.map(inputs.common_type(1), [](auto x) { return x[0] != 0 ? x[1] : x[2]; });
}

Kernel cast(OpContext& op) {
  const Index code = op.integer("to");
  const auto type = static_cast<DataType>(code & 0xff);
  require(static_cast<Index>(type) == code && size_of(type) != 0, "attribute 'to': ONNX element type ", code,
          " is not supported");
  op.ignore("saturate");  // both concern only 8-bit floats
  op.ignore("round_mode");
  if (type == op.input(0).type) return identity(op);
  return Broadcast(op, 1).map(type, [](auto x) { return x[0]; });
}

}  // namespace tilefold::ops
