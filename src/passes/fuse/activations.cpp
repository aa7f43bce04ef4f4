// SiLU, hard-swish and GELU all have the form k * x * (f(a * x + b) + c). Exporters order the steps in many
// ways, so this pass works out k, f, a, b and c, and does not match sequences of nodes.
#include <cmath>
#include <numbers>

#include "passes/discontinuities.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

using Kind = Activation::Kind;

/// No exporter chains more scalar steps than this. The limit keeps the pass linear.
constexpr int longest_part = 4;

/// scale * value + shift
struct Affine {
  ValueId value = no_value;
  double scale = 1;
  double shift = 0;
};

struct Match {
  ValueId x;
  Activation activation;
  std::string_view label;
};

/// Allows for constants that were written with five digits.
bool near(double value, double target) { return std::abs(value - target) <= 2e-5 * std::abs(target); }

class ActivationFuser : Patterns {
 public:
  explicit ActivationFuser(Graph& graph) : Patterns(graph), fragile_(find_fragile_values(graph)) {}

  void visit(Node& node) const {
    const std::optional<Match> found = node.formula.size() == 1 ? match(node) : std::nullopt;
    // Decomposed hard-swish is often exact, whereas the kernel multiplies by a rounded sixth.
    if (!found || (found->activation.kind == Kind::hard_swish && fragile_[node.outputs[0]])) return;
    node.inputs = {found->x};
    node.formula = {{.activation = found->activation}};
    node.label = found->label;
  }

 private:
  [[nodiscard]] std::optional<Match> match(const Node& last) const {
    const Affine product = peel({last.outputs[0]}, &last);
    const Node* multiply = product.value == last.outputs[0] ? &last : sole_step(product.value);
    if (multiply == nullptr || multiply->formula[0].op != BinaryOp::multiply || product.shift != 0) return {};
    for (const std::size_t side : {0U, 1U}) {
      const Affine x = peel({multiply->inputs[side]});
      const Affine gate = peel({multiply->inputs[1 - side]});
      const Node* function = sole_step(gate.value);
      if (x.shift != 0 || function == nullptr || function->formula[0].op) continue;
      if (shape(x.value) != shape(last.outputs[0])) continue;
      const double k = product.scale * x.scale * gate.scale;
      if (function->formula[0].activation.kind == Kind::tanh && near(k, 0.5) &&
          near(gate.shift / gate.scale, 1) && is_gelu_cubic(function->inputs[0], x.value)) {
        return Match{x.value, {Kind::gelu_tanh}, "Gelu"};
      }
      const Affine argument = peel({function->inputs[0]});
      if (argument.value != x.value) continue;
      if (auto found = classify(function->formula[0].activation, k, argument, gate.shift / gate.scale))
        return found;
    }
    return {};
  }

  static std::optional<Match> classify(const Activation& f, double k, const Affine& argument, double c) {
    const double a = argument.scale;
    const double b = argument.shift;
    const auto hard_swish = [&](double alpha, double beta) {
      return Match{argument.value,
                   {Kind::hard_swish, static_cast<float>(alpha), static_cast<float>(beta)},
                   "HardSwish"};
    };
    if (f.kind == Kind::erf && near(k, 0.5) && near(a, 1 / std::numbers::sqrt2) && b == 0 && near(c, 1)) {
      return Match{argument.value, {Kind::gelu}, "Gelu"};
    }
    if (c != 0) return {};
    if (f.kind == Kind::sigmoid && k == 1 && a == 1 && b == 0)
      return Match{argument.value, {Kind::silu}, "SiLU"};
    if (f.kind == Kind::hard_sigmoid && k == 1) return hard_swish(f.alpha * a, f.alpha * b + f.beta);
    if (f.kind == Kind::clamp && f.alpha == 0 && k > 0 && near(k * f.beta, 1))
      return hard_swish(a * k, b * k);
    return {};
  }

  /// Whether `id` is what GELU's approximation takes the tanh of.
  [[nodiscard]] bool is_gelu_cubic(ValueId id, ValueId x) const {
    constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Cubic c = polynomial(id, x).value_or(Cubic{});
    return c[0] == 0 && near(c[1], slope) && c[2] == 0 && near(c[3], slope * 0.044715);
  }

  /// Looks back through arithmetic with scalars. Pass the value's `node` if the value may have other readers.
  [[nodiscard]] Affine peel(Affine form, const Node* node = nullptr) const {
    for (int step = 0; step < longest_part; ++step, node = nullptr) {
      if (node == nullptr) node = sole_step(form.value);
      if (node == nullptr || !node->formula[0].op) break;
      const std::optional<BinaryOp> op = node->formula[0].op;
      const bool commutes = op == BinaryOp::add || op == BinaryOp::multiply;
      const std::size_t side = commutes && scalar(node->inputs[0]) ? 0 : 1;
      const std::optional<double> number = scalar(node->inputs[side]);
      if (!number || (!commutes && op != BinaryOp::divide)) break;
      if (op == BinaryOp::add) form.shift += form.scale * *number;
      if (op == BinaryOp::multiply) form.scale *= *number;
      if (op == BinaryOp::divide) form.scale /= *number;
      form.value = node->inputs[1 - side];
    }
    return form;
  }

  std::vector<bool> fragile_;
};

}  // namespace

void recognize_activations(Graph& graph) { fuse_with<ActivationFuser>(graph); }

}  // namespace tilefold
