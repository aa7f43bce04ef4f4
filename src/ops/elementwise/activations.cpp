// Element-wise functions of one tensor.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/elementwise/gelu.hpp"
#include "ops/engines/broadcast.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

using Kind = Activation::Kind;
constexpr float infinity = std::numeric_limits<float>::infinity();

bool is_float32(const OpContext& op) { return op.input(0).type == DataType::float32; }

template <class Function>
Kernel real_function(OpContext& op, const Function& function) {
  const DataType type = op.input(0).type;
  require(is_floating(type), "the input must be floating-point, not ", type);
  return Broadcast(op, 1).map_as<double>(type, [function](auto x) { return function(x[0]); }, library_cycles);
}

Kernel vector_function(OpContext& op, Activation activation) {
  return Broadcast(op, 1).compute({{.activation = activation}});
}

/// Float32 takes the kernel table's `activation`, and other floats take `function`.
template <class Function>
Kernel activate(OpContext& op, Activation activation, const Function& function) {
  return is_float32(op) ? vector_function(op, activation) : real_function(op, function);
}

template <class Wide>
bool is_negative(Wide x) {
  return std::less()(x, Wide{});
}

template <class Wide>
Wide negated(Wide x) {
  return static_cast<Wide>(-wrapping(x));
}

/// Unlike std::clamp, allows `low` above `high`.
template <class Wide>
Wide clamp(Wide x, Wide low, Wide high) {
  return std::min(std::max(x, low), high);
}

Kernel clip_between(OpContext& op, float low, float high) {
  return activate(op, {Kind::clamp, low, high}, [=](double x) { return clamp<double>(x, low, high); });
}

}  // namespace

Kernel relu(OpContext& op) {
  if (is_float32(op)) return vector_function(op, {Kind::clamp, 0, infinity});
  return Broadcast(op, 1).map(op.input(0).type, [](auto x) { return is_negative(x[0]) ? 0 : x[0]; });
}

Kernel clip(OpContext& op) {
  if (op.opset() < 11) {
    require(op.input_count() == 1, "the bounds must be attributes before opset 11");
    constexpr float largest = std::numeric_limits<float>::max();
    const float low = op.real("min", -largest);
    return clip_between(op, low, op.real("max", largest));
  }
  const DataType type = op.input(0).type;
  for (const std::size_t index : {1U, 2U}) {
    if (!op.has_input(index)) continue;
    require(op.input(index).type == type && op.input(index).count() == 1, "a bound must be one ", type);
  }
  return with_wide_type(type, [&]<class Wide>(Wide) {
    using Limits = std::numeric_limits<Wide>;
    Wide bounds[] = {Limits::has_infinity ? negated(Limits::infinity()) : Limits::lowest(),
                     Limits::has_infinity ? Limits::infinity() : Limits::max()};
    op.set_output(type, op.input(0).shape);  // known even if the bounds are not
    for (const std::size_t side : {0U, 1U}) {
      if (op.has_input(side + 1))
        widen<Wide>(type, op.constant(side + 1).bytes().data(), 1, {&bounds[side], 1});
    }
    if (is_float32(op)) return clip_between(op, static_cast<float>(bounds[0]), static_cast<float>(bounds[1]));
    return Broadcast(op, 1).map_as<Wide>(
        type, [low = bounds[0], high = bounds[1]](auto x) { return clamp(x[0], low, high); });
  });
}

Kernel leaky_relu(OpContext& op) {
  const float alpha = op.real("alpha", 0.01F);
  return activate(op, {Kind::leaky_relu, alpha}, [=](double x) { return x < 0 ? alpha * x : x; });
}

Kernel prelu(OpContext& op) {
  const bool per_channel = op.opset() < 7 && op.input(1).rank() == 1;
  Broadcast inputs(op, 2, per_channel ? std::optional<std::size_t>(1) : std::nullopt);
  const DataType type = inputs.common_type();
  if (type == DataType::float32) return inputs.compute({{BinaryOp::prelu, {0}, {1}}});
  return inputs.map(
      type, [](auto x) { return is_negative(x[0]) ? wrapping(x[0]) * wrapping(x[1]) : wrapping(x[0]); });
}

Kernel sigmoid(OpContext& op) {
  return activate(op, {Kind::sigmoid}, [](double x) { return 1 / (1 + std::exp(-x)); });
}

Kernel hard_sigmoid(OpContext& op) {
  const float alpha = op.real("alpha", 0.2F);
  const float beta = op.real("beta", 0.5F);
  return activate(op, {Kind::hard_sigmoid, alpha, beta},
                  [=](double x) { return clamp(alpha * x + beta, 0.0, 1.0); });
}

Kernel hard_swish(OpContext& op) {
  return activate(op, {Kind::hard_swish, 1.0F / 6, 0.5F},
                  [](double x) { return x * clamp(x / 6 + 0.5, 0.0, 1.0); });
}

Kernel gelu(OpContext& op) {
  if (op.choice("approximate", {"none", "tanh"}) == "none") return activate(op, {Kind::gelu}, &erf_gelu);
  return activate(op, {Kind::gelu_tanh}, &tanh_gelu);
}

Kernel tanh(OpContext& op) {
  return activate(op, {Kind::tanh}, [](double x) { return std::tanh(x); });
}

Kernel exp(OpContext& op) {
  return activate(op, {Kind::exp}, [](double x) { return std::exp(x); });
}

Kernel erf(OpContext& op) {
  return activate(op, {Kind::erf}, [](double x) { return std::erf(x); });
}

Kernel sqrt(OpContext& op) {
  return activate(op, {Kind::sqrt}, [](double x) { return std::sqrt(x); });
}

Kernel abs(OpContext& op) {
  if (is_floating(op.input(0).type)) return activate(op, {Kind::abs}, [](double x) { return std::abs(x); });
  return Broadcast(op, 1).map(op.input(0).type,
                              [](auto x) { return is_negative(x[0]) ? negated(x[0]) : x[0]; });
}

Kernel neg(OpContext& op) {
  Broadcast input(op, 1);
  if (is_float32(op)) return input.compute({{BinaryOp::multiply, {0}, {1}}}, {Tensor::own<float>({}, {-1})});
  return input.map(op.input(0).type, [](auto x) { return negated(x[0]); });
}

}  // namespace tilefold::ops
