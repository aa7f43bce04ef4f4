// Element-wise operators of several inputs.
#include <cmath>
#include <type_traits>

#include "ops/engines/broadcast.hpp"
#include "ops/engines/combine.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Combines inputs that are not float32, from the left.
Kernel combine_inputs(Broadcast& inputs, std::size_t count, Combiner (*choose)(DataType)) {
  const DataType type = inputs.common_type();
  const DataType working = type == DataType::int32 ? type : wide_type(type);
  return inputs.map_rows(type, working, working, [count, combine = choose(working)](const Rows& rows) {
    for (std::size_t i = 1; i < count; ++i)
      combine(i == 1 ? rows.inputs[0] : rows.output, rows.inputs[i], rows.output, rows.count);
  });
}

Kernel binary(OpContext& op, BinaryOp code, Combiner (*choose)(DataType)) {
  Broadcast inputs = two_inputs(op);
  if (inputs.common_type() == DataType::float32) return inputs.compute({{code, {0}, {1}}});
  return combine_inputs(inputs, 2, choose);
}

/// Combines the inputs from the left in runs, and then the runs likewise, so that the error of a sum hardly
/// grows with their number.
Formula chain(BinaryOp code, std::size_t count) {
  constexpr std::size_t run = 16;
  std::vector<Term> terms;
  for (std::size_t index = 0; index < count; ++index) terms.push_back({index});
  Formula formula;
  while (terms.size() > 1) {
    std::vector<Term> totals;
    for (std::size_t index = 0; index < terms.size(); ++index) {
      if (index % run == 0) {
        totals.push_back(terms[index]);
      } else {
        formula.push_back({code, totals.back(), terms[index]});
        totals.back() = {formula.size() - 1, true};
      }
    }
    terms = std::move(totals);
  }
  return formula;
}

/// Combines any number of inputs.
Kernel variadic(OpContext& op, BinaryOp code, Combiner (*choose)(DataType)) {
  const std::size_t count = op.input_count();
  if (count == 1) return identity(op);
  Broadcast inputs(op, count);
  if (inputs.common_type() == DataType::float32) return inputs.compute(chain(code, count));
  return combine_inputs(inputs, count, choose);
}

constexpr double division_cycles = 6;

template <class Wide>
Wide quotient(Wide a, Wide b) {
  if constexpr (std::is_integral_v<Wide>) require(b != 0, "an integer is divided by zero");
  if constexpr (std::is_same_v<Wide, std::int64_t>) {
    if (b == -1) return static_cast<Wide>(0 - wrapping(a));  // the lowest int64 would trap
  }
  return a / b;
}

/// As std::fmod, which takes a step for each bit of the quotient. One below 2^28 is exact in doubles, as is
/// its product with b.
float float_remainder(float a, float b) {
  const double ratio = static_cast<double>(a) / b;
  if (!(std::abs(ratio) < 0x1p28) || std::isinf(b)) return std::fmod(a, b);
  return std::copysign(static_cast<float>(a - static_cast<double>(static_cast<std::int32_t>(ratio)) * b), a);
}

/// Has the sign of `a`.
template <class Wide>
Wide remainder_of(Wide a, Wide b) {
  if constexpr (std::is_same_v<Wide, float>)
    return float_remainder(a, b);
  else if constexpr (std::is_floating_point_v<Wide>)
    return std::fmod(a, b);
  else
    return static_cast<Wide>(wrapping(a) - wrapping(quotient(a, b)) * wrapping(b));
}

/// Has the sign of `b`, even where it is zero.
template <class Wide>
Wide modulo(Wide a, Wide b) {
  const Wide rest = remainder_of(a, b);
  if (rest != 0) return (rest > 0) == (b > 0) ? rest : rest + b;
  if constexpr (std::is_floating_point_v<Wide>)
    return std::copysign(rest, b);
  else
    return rest;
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

Kernel add(OpContext& op) { return binary(op, BinaryOp::add, combiner<wrapping_sum>); }
Kernel sub(OpContext& op) { return binary(op, BinaryOp::subtract, combiner<wrapping_difference>); }
Kernel mul(OpContext& op) { return binary(op, BinaryOp::multiply, combiner<wrapping_product>); }

Kernel div(OpContext& op) {
  Broadcast inputs = two_inputs(op);
  const DataType type = inputs.common_type();
  if (type == DataType::float32) return inputs.compute({{BinaryOp::divide, {0}, {1}}});
  return inputs.map(type, [](auto x) { return quotient(x[0], x[1]); }, division_cycles);
}

Kernel sum(OpContext& op) { return variadic(op, BinaryOp::add, combiner<wrapping_sum>); }
Kernel max(OpContext& op) { return variadic(op, BinaryOp::max, combiner<larger>); }
Kernel min(OpContext& op) { return variadic(op, BinaryOp::min, combiner<smaller>); }

Kernel mean(OpContext& op) {
  const std::size_t count = op.input_count();
  Broadcast inputs(op, count);
  const DataType type = inputs.common_type();
  real_input(op, 0);
  if (count == 1) return identity(op);
  if (type == DataType::float32) {
    Formula formula = chain(BinaryOp::add, count);
    formula.push_back({BinaryOp::divide, {count - 2, true}, {count}});
    return inputs.compute(std::move(formula), {scalar_of(type, static_cast<double>(count))});
  }
  return inputs.map_as<double>(type, [count](auto x) {
    double total = 0;
    for (std::size_t i = 0; i < count; ++i) total += x[i];
    return total / static_cast<double>(count);
  });
}

Kernel mod(OpContext& op) {
  const bool truncates = op.flag("fmod");
  Broadcast inputs(op, 2);
  const DataType type = inputs.common_type();
  return with_working_type(type, [&]<class T>(T) {
    if (truncates)
      return inputs.map_as<T>(type, [](auto x) { return remainder_of(x[0], x[1]); }, division_cycles);
    return inputs.map_as<T>(type, [](auto x) { return modulo(x[0], x[1]); }, division_cycles);
  });
}

Kernel pow(OpContext& op) {
  Broadcast inputs = two_inputs(op);
  const DataType type = op.input(0).type;
  if (const Value& exponent = op.input(1); type == DataType::float32 && exponent.constant &&
                                           exponent.count() == 1 && exponent.rank() <= op.input(0).rank()) {
    const double power = op.constant_reals(1)[0];
    const Instruction square{BinaryOp::multiply, {0}, {0}};
    if (power == 2) return inputs.compute({square});
    if (power == 3) return inputs.compute({square, {BinaryOp::multiply, {0, true}, {0}}});
    if (power == 4) return inputs.compute({square, {BinaryOp::multiply, {0, true}, {0, true}}});
    // An exponent of another type, if a float can hold it.
    if (exponent.type != type && std::abs(power) < 0x1p24 && static_cast<float>(power) == power)
      return inputs.compute({{.a = {0}, .b = {2}, .function = Function::power}}, {scalar_of(type, power)});
  }
  if (type == DataType::float32 && op.input(1).type == type)
    return inputs.compute({{.a = {0}, .b = {1}, .function = Function::power}});
  if (is_floating(type) || is_floating(op.input(1).type))
    return inputs.map_as<double>(type, [](auto x) { return std::pow(x[0], x[1]); }, library_cycles);
  return inputs.map_as<std::int64_t>(type, [](auto x) { return integer_power(x[0], x[1]); }, library_cycles);
}

}  // namespace tilefold::ops
