// Gated activations: SwiGLU, and the variants of GELU that ONNX Runtime's optimiser leaves in a model.
#include "ops/engines/broadcast.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

using Kind = Activation::Kind;

Broadcast float_inputs(OpContext& op) {
  const std::size_t count = op.has_input(1) ? 2 : 1;
  for (std::size_t index = 0; index < count; ++index) static_cast<void>(op.float_input(index));
  return {op, count};
}

Kernel with_bias(OpContext& op, Kind kind) {
  if (!op.has_input(1)) return float_inputs(op).compute({{.activation = {kind}}});
  return float_inputs(op).compute({{BinaryOp::add, {0}, {1}}, {.a = {0, true}, .activation = {kind}}});
}

/// x * sigmoid(alpha * x), times the second input if there is one.
Kernel swish_of(OpContext& op, float alpha) {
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

}  // namespace

Kernel bias_gelu(OpContext& op) { return with_bias(op, Kind::gelu); }
Kernel fast_gelu(OpContext& op) { return with_bias(op, Kind::gelu_tanh); }
Kernel quick_gelu(OpContext& op) { return swish_of(op, op.real("alpha", 1.702F)); }

Kernel swiglu(OpContext& op) {
  require(op.input(0).shape == op.input(1).shape, "its inputs differ in shape");
  return swish_of(op, op.real("alpha", 1));
}

}  // namespace tilefold::ops
