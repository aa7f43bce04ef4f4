// Gated activations: SwiGLU, GeGLU, and the variants of GELU that ONNX Runtime's optimiser leaves in a model.
#include "ops/elementwise/gelu.hpp"
#include "ops/engines/broadcast.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

using Kind = Activation::Kind;

Broadcast float_inputs(OpContext& op) {
  const std::size_t count = op.has_input(1) ? 2 : 1;
  for (std::size_t index = 0; index < count; ++index) static_cast<void>(layer_input(op, index));
  return {op, count};
}

/// `absent` stands in for a second input that is omitted.
Kernel in_doubles(OpContext& op, double absent, const SharedFunction<double(double, double)>& function) {
  return float_inputs(op).map_as<double>(
      DataType::float64,
      [=, has_second = op.has_input(1)](auto x) { return function(x[0], has_second ? x[1] : absent); },
      library_cycles);
}

double gelu_of(Kind kind, double x) { return kind == Kind::gelu ? erf_gelu(x) : tanh_gelu(x); }

Kernel with_bias(OpContext& op, Kind kind) {
  if (in_float64(op))
    return in_doubles(op, 0, [=](double x, double bias) { return gelu_of(kind, x + bias); });
  if (!op.has_input(1)) return float_inputs(op).compute({{.activation = {kind}}});
  return float_inputs(op).compute({{BinaryOp::add, {0}, {1}}, {.a = {0, true}, .activation = {kind}}});
}

/// x * sigmoid(alpha * x), times the second input if there is one.
Kernel swish_of(OpContext& op, float alpha) {
  if (in_float64(op))
    return in_doubles(op, 1, [=](double x, double value) { return x / (1 + std::exp(-alpha * x)) * value; });
  const std::size_t count = op.input_count();
  Formula formula{{.activation = {Kind::silu}}};
  if (alpha != 1) {
    formula = {{BinaryOp::multiply, {0}, {count}},
               {.a = {0, true}, .activation = {Kind::sigmoid}},
               {BinaryOp::multiply, {0}, {1, true}}};
  }
  if (count == 2) formula.push_back({BinaryOp::multiply, {formula.size() - 1, true}, {1}});
  return float_inputs(op).compute(std::move(formula), {Tensor::own<float>({}, {alpha})});
}

void require_one_shape(const OpContext& op) {
  require(op.input(0).shape == op.input(1).shape, "its inputs differ in shape");
}

}  // namespace

Kernel bias_gelu(OpContext& op) { return with_bias(op, Kind::gelu); }
Kernel fast_gelu(OpContext& op) { return with_bias(op, Kind::gelu_tanh); }
Kernel quick_gelu(OpContext& op) { return swish_of(op, op.real("alpha", 1.702F)); }

Kernel swiglu(OpContext& op) {
  require_one_shape(op);
  return swish_of(op, op.real("alpha", 1));
}

Kernel geglu(OpContext& op) {
  require_one_shape(op);
  const Kind kind = op.choice("approximate", {"none", "tanh"}) == "none" ? Kind::gelu : Kind::gelu_tanh;
  if (in_float64(op))
    return in_doubles(op, 1, [=](double x, double value) { return gelu_of(kind, x) * value; });
  return float_inputs(op).compute({{.activation = {kind}}, {BinaryOp::multiply, {0, true}, {1}}});
}

}  // namespace tilefold::ops
