// Unary functions that are no activation of a layer. In float32, most are short formulas.
#include <algorithm>
#include <cmath>

#include "ops/engines/broadcast.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

using Kind = Activation::Kind;
using enum BinaryOp;

constexpr Term result(std::size_t index) { return {index, true}; }

bool has_vectors(const OpContext& op) { return op.input(0).type == DataType::float32; }

/// Terms 1 and on are the `constants`.
Kernel formula(OpContext& op, Formula steps, std::initializer_list<float> constants) {
  std::vector<Tensor> tensors;
  for (const float value : constants) tensors.push_back(scalar_of(DataType::float32, value));
  return Broadcast(op, 1).compute(std::move(steps), std::move(tensors));
}

Kernel apply(OpContext& op, const SharedFunction<double(double)>& function) {
  return Broadcast(op, 1).map_as<double>(
      real_input(op, 0).type, [=](auto x) { return function(x[0]); }, library_cycles);
}

Kernel call(OpContext& op, double (*function)(double)) { return apply(op, function); }

Instruction of(Function function, Term operand = {}) { return {.a = operand, .function = function}; }

/// Float32 takes the formula, and other floats take `function`.
Kernel either(OpContext& op, double (*function)(double), std::initializer_list<Instruction> steps,
              std::initializer_list<float> constants = {}) {
  return has_vectors(op) ? formula(op, steps, constants) : call(op, function);
}

/// cosh(x), as h²/2 + 1/(2h²) with h = exp(|x|/2), which overflows no sooner than it must. Terms 1 and 2 are
/// 1/2 and 2.
Formula hyperbolic_cosine() {
  return {{.activation = {Kind::abs}},
          {multiply, result(0), {1}},
          {.a = result(1), .activation = {Kind::exp}},
          {multiply, result(2), {1}},
          {multiply, result(2), result(3)},
          {multiply, result(4), {2}},
          {divide, {1}, result(5)},
          {BinaryOp::add, result(4), result(6)}};
}

/// log(1 + exp(x)), as max(x, 0) + log(1 + exp(-|x|)), after the steps that make x. Term 1 is -1.
Formula soft_plus_after(Formula steps) {
  const std::size_t next = steps.size();
  const Term x = next == 0 ? Term{} : result(next - 1);
  steps.insert(steps.end(), {{.a = x, .activation = {Kind::abs}},
                             {multiply, result(next), {1}},
                             {.a = result(next + 1), .activation = {Kind::exp}},
                             of(Function::log1p, result(next + 2)),
                             {.a = x, .activation = {Kind::clamp, 0, INFINITY}},
                             {BinaryOp::add, result(next + 3), result(next + 4)}});
  return steps;
}

/// gain * x above zero, and depth * (exp(rate * x) - 1) below.
Kernel exponential_unit(OpContext& op, double gain, double depth, double rate) {
  if (!has_vectors(op)) {
    return apply(op, [=](double x) { return x > 0 ? gain * x : depth * std::expm1(rate * x); });
  }
  // exp(x) - 1 would lose its digits near zero, where 2t / (1 - t) with t = tanh(x / 2) does not.
  return formula(op,
                 {{.activation = {Kind::clamp, -INFINITY, 0}},
                  {multiply, result(0), {1}},
                  {.a = result(1), .activation = {Kind::tanh}},
                  {subtract, {2}, result(2)},
                  {divide, result(2), result(3)},
                  {multiply, result(4), {3}},
                  {.activation = {Kind::clamp, 0, INFINITY}},
                  {multiply, result(6), {4}},
                  {BinaryOp::add, result(5), result(7)}},
                 {static_cast<float>(rate / 2), 1, static_cast<float>(2 * depth), static_cast<float>(gain)});
}

double soft_plus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

float required_real(OpContext& op, std::string_view name) {
  require(op.has_attribute(name), "attribute '", name, "' is missing");
  return op.real(name, 0);
}

}  // namespace

Kernel floor(OpContext& op) { return either(op, std::floor, {of(Function::floor)}); }
Kernel ceil(OpContext& op) { return either(op, std::ceil, {of(Function::ceil)}); }
Kernel round(OpContext& op) { return either(op, std::nearbyint, {of(Function::round)}); }
Kernel log(OpContext& op) { return either(op, std::log, {of(Function::log)}); }
Kernel log1p(OpContext& op) { return either(op, std::log1p, {of(Function::log1p)}); }
Kernel sin(OpContext& op) { return either(op, std::sin, {of(Function::sin)}); }
Kernel cos(OpContext& op) { return either(op, std::cos, {of(Function::cos)}); }
Kernel atan(OpContext& op) { return either(op, std::atan, {of(Function::atan)}); }
Kernel asinh(OpContext& op) { return call(op, std::asinh); }
Kernel acosh(OpContext& op) { return call(op, std::acosh); }

Kernel tan(OpContext& op) {
  return either(op, std::tan, {of(Function::sin), of(Function::cos), {divide, result(0), result(1)}});
}

Kernel asin(OpContext& op) {
  // atan(x / sqrt(1 - x²)), in factors that keep their digits near 1.
  return either(op, std::asin,
                {{subtract, {1}, {0}},
                 {BinaryOp::add, {1}, {0}},
                 {multiply, result(0), result(1)},
                 {.a = result(2), .activation = {Kind::sqrt}},
                 {divide, {0}, result(3)},
                 of(Function::atan, result(4))},
                {1});
}

Kernel acos(OpContext& op) {
  // 2 atan(sqrt((1 - x) / (1 + x)))
  return either(op, std::acos,
                {{subtract, {1}, {0}},
                 {BinaryOp::add, {1}, {0}},
                 {divide, result(0), result(1)},
                 {.a = result(2), .activation = {Kind::sqrt}},
                 of(Function::atan, result(3)),
                 {BinaryOp::add, result(4), result(4)}},
                {1});
}

Kernel atanh(OpContext& op) {
  return either(op, std::atanh,
                {of(Function::log1p),
                 {multiply, {0}, {1}},
                 of(Function::log1p, result(1)),
                 {subtract, result(0), result(2)},
                 {multiply, result(3), {2}}},
                {-1, 0.5F});
}

Kernel cosh(OpContext& op) {
  return has_vectors(op) ? formula(op, hyperbolic_cosine(), {0.5F, 2}) : call(op, std::cosh);
}

Kernel sinh(OpContext& op) {
  if (!has_vectors(op)) return call(op, std::sinh);
  // A difference of exponentials would lose its digits near zero, where tanh(x) cosh(x) does not.
  Formula steps = hyperbolic_cosine();
  const std::size_t next = steps.size();
  steps.insert(steps.end(), {{.activation = {Kind::tanh}}, {multiply, result(next - 1), result(next)}});
  return formula(op, std::move(steps), {0.5F, 2});
}

Kernel expm1(OpContext& op) {
  // tanh(x / 2) (exp(x) + 1), for the same reason.
  return either(op, std::expm1,
                {{multiply, {0}, {1}},
                 {.a = result(0), .activation = {Kind::tanh}},
                 {.activation = {Kind::exp}},
                 {BinaryOp::add, result(2), {2}},
                 {multiply, result(1), result(3)}},
                {0.5F, 1});
}

Kernel softplus(OpContext& op) {
  return has_vectors(op) ? formula(op, soft_plus_after({}), {-1}) : call(op, soft_plus);
}

Kernel reciprocal(OpContext& op) {
  if (has_vectors(op)) return formula(op, {{divide, {1}, {0}}}, {1});
  return call(op, [](double x) { return 1 / x; });
}

Kernel sign(OpContext& op) {
  if (has_vectors(op)) return formula(op, {of(Function::sign)}, {});
  return Broadcast(op, 1).map_as<double>(op.input(0).type, [](auto x) {
    return x[0] == 0 || std::isnan(x[0]) ? x[0] : std::copysign(1.0, x[0]);
  });
}

Kernel elu(OpContext& op) { return exponential_unit(op, 1, op.real("alpha", 1), 1); }

Kernel selu(OpContext& op) {
  const bool rounded = op.opset() < 6;  // the first defaults had four decimals
  const double gamma = op.real("gamma", rounded ? 1.0507F : 1.05070102F);
  return exponential_unit(op, gamma, gamma * op.real("alpha", rounded ? 1.6732F : 1.67326319F), 1);
}

Kernel celu(OpContext& op) {
  const double alpha = op.real("alpha", 1);
  require(alpha != 0, "attribute 'alpha' cannot be 0");
  if (alpha > 0) return exponential_unit(op, 1, alpha, 1 / alpha);
  return apply(op, [=](double x) { return x > 0 ? x : alpha * std::expm1(x / alpha); });
}

Kernel softsign(OpContext& op) {
  if (!has_vectors(op)) return call(op, [](double x) { return x / (1 + std::abs(x)); });
  return formula(op, {{.activation = {Kind::abs}}, {BinaryOp::add, result(0), {1}}, {divide, {0}, result(1)}},
                 {1});
}

Kernel mish(OpContext& op) {
  if (!has_vectors(op)) return call(op, [](double x) { return x * std::tanh(soft_plus(x)); });
  // tanh(log(1 + e)) is n / (n + 2) with n = e * (e + 2), and rounds to 1 long before n overflows.
  return formula(op,
                 {{.activation = {Kind::clamp, -INFINITY, 20}},
                  {.a = result(0), .activation = {Kind::exp}},
                  {BinaryOp::add, result(1), {1}},
                  {multiply, result(1), result(2)},
                  {BinaryOp::add, result(3), {1}},
                  {divide, result(3), result(4)},
                  {multiply, {0}, result(5)}},
                 {2});
}

Kernel swish(OpContext& op) {
  const float alpha = op.real("alpha", 1);
  if (!has_vectors(op)) return apply(op, [=](double x) { return x / (1 + std::exp(-alpha * x)); });
  if (alpha == 1) return formula(op, {{.activation = {Kind::silu}}}, {});
  return formula(
      op, {{multiply, {0}, {1}}, {.a = result(0), .activation = {Kind::sigmoid}}, {multiply, {0}, result(1)}},
      {alpha});
}

Kernel thresholded_relu(OpContext& op) {
  const double alpha = op.real("alpha", 1);
  return Broadcast(op, 1).map_as<double>(real_input(op, 0).type,
                                         [=](auto x) { return x[0] > alpha ? x[0] : 0; });
}

Kernel shrink(OpContext& op) {
  const double bias = op.real("bias", 0);
  const double limit = op.real("lambd", 0.5F);
  return Broadcast(op, 1).map_as<double>(op.input(0).type, [=](auto x) {
    if (x[0] < -limit) return x[0] + bias;
    return x[0] > limit ? x[0] - bias : 0;
  });
}

// ONNX has withdrawn the rest, but old exports hold them.

Kernel affine(OpContext& op) {
  const float alpha = op.real("alpha", 1);
  const float beta = op.real("beta", 0);
  if (!has_vectors(op)) return apply(op, [=](double x) { return alpha * x + beta; });
  return formula(op, {{multiply, {0}, {1}}, {BinaryOp::add, result(0), {2}}}, {alpha, beta});
}

Kernel scaled_tanh(OpContext& op) {
  const float alpha = required_real(op, "alpha");
  const float beta = required_real(op, "beta");
  if (!has_vectors(op)) return apply(op, [=](double x) { return alpha * std::tanh(beta * x); });
  return formula(
      op, {{multiply, {0}, {2}}, {.a = result(0), .activation = {Kind::tanh}}, {multiply, result(1), {1}}},
      {alpha, beta});
}

Kernel parametric_softplus(OpContext& op) {
  const float alpha = required_real(op, "alpha");
  const float beta = required_real(op, "beta");
  if (!has_vectors(op)) return apply(op, [=](double x) { return alpha * soft_plus(beta * x); });
  Formula steps = soft_plus_after({{multiply, {0}, {2}}});
  steps.push_back({multiply, result(steps.size() - 1), {3}});
  return formula(op, std::move(steps), {-1, beta, alpha});
}

Kernel image_scaler(OpContext& op) {
  const Value& image = layer_input(op, 0);
  require_rank(image, 4, 4);
  const Index channels = image.shape[1];
  const float scale = op.real("scale", 1);
  const std::vector<float> bias = op.reals("bias").value_or(std::vector{0.0F});
  const Index biases = std::ssize(bias);
  require(biases == channels || !op.has_attribute("bias"), "attribute 'bias' must have ", channels,
          " entries");
  if (!in_float64(op)) {
    return Broadcast(op, 1).compute({{multiply, {0}, {1}}, {BinaryOp::add, result(0), {2}}},
                                    {scalar_of(image.type, scale), Tensor::own({biases, 1, 1}, bias)});
  }
  op.traits.layout = Layout::planar;
  op.set_output(image.type, image.shape);
  return [=, count = image.count(), pixels = count_between(image.shape, 2, 4)](const RunContext& run) {
    for (Index i = 0; i < count; ++i) {
      run.output<double>()[i] =
          scale * run.input<double>(0)[i] + bias[static_cast<std::size_t>(i / pixels % biases)];
    }
  };
}

}  // namespace tilefold::ops
