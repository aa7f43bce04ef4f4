#include "ops/recurrent/gates.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilefold {
namespace {

using Kind = Activation::Kind;

struct NamedFunction {
  std::string_view name;  ///< in lower case
  int parameters;
  GateFunction function;  ///< with the default alpha and beta
};

constexpr NamedFunction named_functions[] = {
    {"relu",
     0,
     {{Kind::clamp, 0, std::numeric_limits<float>::infinity()},
      [](double x, double, double) { return x < 0 ? 0 : x; }}},
    {"tanh", 0, {{Kind::tanh}, [](double x, double, double) { return std::tanh(x); }}},
    {"sigmoid", 0, {{Kind::sigmoid}, [](double x, double, double) { return 1 / (1 + std::exp(-x)); }}},
    {"leakyrelu",
     1,
     {{Kind::leaky_relu, 0.01F}, [](double x, double alpha, double) { return x < 0 ? alpha * x : x; }}},
    {"hardsigmoid",
     2,
     {{Kind::hard_sigmoid, 0.2F, 0.5F},
      [](double x, double alpha, double beta) { return std::clamp(alpha * x + beta, 0.0, 1.0); }}},
    {"affine", 2, {{.alpha = 1}, [](double x, double alpha, double beta) { return alpha * x + beta; }}},
    {"thresholdedrelu", 1, {{.alpha = 1}, [](double x, double alpha, double) { return x >= alpha ? x : 0; }}},
    {"scaledtanh",
     2,
     {{.alpha = 1, .beta = 1},
      [](double x, double alpha, double beta) { return alpha * std::tanh(beta * x); }}},
    {"elu",
     1,
     {{.alpha = 1}, [](double x, double alpha, double) { return x >= 0 ? x : alpha * std::expm1(x); }}},
    {"softsign", 0, {{}, [](double x, double, double) { return x / (1 + std::abs(x)); }}},
    {"softplus",
     0,
     {{}, [](double x, double, double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }}},
};

const NamedFunction& find_function(const std::string& name) {
  std::string lower = name;
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  const auto* found = std::ranges::find(named_functions, lower, &NamedFunction::name);
  if (found == std::end(named_functions))
    fail(ErrorCode::unsupported, "attribute 'activations' has the unsupported value ", quote(name));
  return *found;
}

std::vector<std::string> read_names(OpContext& op) {
  op.ignore("activations");
  const auto found = std::ranges::find(op.node().attributes, "activations", &Attribute::name);
  if (found == op.node().attributes.end()) return {};
  const auto* names = std::get_if<std::vector<std::string>>(&found->value);
  if (names == nullptr) fail("attribute 'activations' must be a list of strings");
  return *names;
}

}  // namespace

void GateFunction::apply(const KernelTable& kernels, const Block& block) const {
  if (activation.kind != Kind::identity) {
    kernels.activate(activation, block.data, block.row_stride, block);
    return;
  }
  for (Index row = 0; row < block.rows; ++row) {
    for (float& x : std::span(block.data + row * block.row_stride, static_cast<std::size_t>(block.columns))) {
      x = static_cast<float>((*this)(x));
    }
  }
}

std::vector<GateFunction> read_gate_functions(OpContext& op, const std::vector<std::string>& defaults,
                                              Index directions) {
  const std::size_t count = defaults.size() * static_cast<std::size_t>(directions);
  std::vector<std::string> names = read_names(op);
  if (names.empty()) {
    while (names.size() < count) names.insert(names.end(), defaults.begin(), defaults.end());
  }
  // RNN's own default lists two, whatever its direction.
  require(names.size() == count || names.size() == 2 * defaults.size(), "attribute 'activations' must have ",
          count, " entries");

  // Each function takes the next alpha and beta, if it has a use for them.
  const std::vector<float> alphas = op.reals("activation_alpha").value_or(std::vector<float>{});
  const std::vector<float> betas = op.reals("activation_beta").value_or(std::vector<float>{});
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<GateFunction> functions;
  for (const std::string& name : names) {
    const NamedFunction& named = find_function(name);
    Activation& activation = functions.emplace_back(named.function).activation;
    if (named.parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (named.parameters >= 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return functions;
}

}  // namespace tilefold
