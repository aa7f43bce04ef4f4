// SiLU, hard-swish and GELU all have the form k * x * (f(a * x + b) + c). Exporters order the steps in many
// ways, so this pass works out k, f, a, b and c, and does not match sequences of nodes.
#include <cmath>
#include <numbers>

#include "passes/passes.hpp"

namespace tilefold {
namespace {

using Kind = Activation::Kind;

/// No spelling is longer than this in any one part. The limit keeps the pass linear.
constexpr int longest_run = 4;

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

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph), links_(graph) {}

  [[nodiscard]] std::optional<Match> match(const Node& last) const {
    const Affine product = peel({last.outputs[0]}, &last);
    const Node* multiply = product.value == last.outputs[0] ? &last : sole_step(product.value);
    if (multiply == nullptr || multiply->formula[0].op != BinaryOp::multiply || product.shift != 0) return {};
    for (const std::size_t side : {0U, 1U}) {
      const Affine x = peel({multiply->inputs[side]});
      const Affine gate = peel({multiply->inputs[1 - side]});
      const Node* function = sole_step(gate.value);
      if (x.shift != 0 || function == nullptr || function->formula[0].op) continue;
      const Affine argument = peel({function->inputs[0]});
      if (argument.value != x.value || graph_.values[x.value].shape != graph_.values[last.outputs[0]].shape)
        continue;
      const double k = product.scale * x.scale * gate.scale;
      if (auto found = classify(function->formula[0].activation, k, argument, gate.shift / gate.scale))
        return found;
    }
    return {};
  }

 private:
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

  /// The one-instruction node that makes a value which is used only once.
  [[nodiscard]] const Node* sole_step(ValueId id) const {
    if (links_.uses[id] != 1 || links_.producer[id] == Links::no_node) return nullptr;
    const Node& node = graph_.nodes[links_.producer[id]];
    return node.formula.size() == 1 ? &node : nullptr;
  }

  [[nodiscard]] std::optional<double> scalar(ValueId id) const {
    const std::optional<Tensor>& constant = graph_.values[id].constant;
    if (!constant || constant->values<float>().size() != 1) return {};
    return constant->values<float>()[0];
  }

  /// Looks back through arithmetic with scalars. `node`, if given, makes the value, however often it is used.
  [[nodiscard]] Affine peel(Affine form, const Node* node = nullptr) const {
    for (int step = 0; step < longest_run; ++step, node = nullptr) {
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

  const Graph& graph_;
  Links links_;
};

}  // namespace

void recognize_activations(Graph& graph) {
  const Matcher matcher(graph);
  for (Node& node : graph.nodes) {
    if (node.formula.size() != 1) continue;
    if (const std::optional<Match> match = matcher.match(node)) {
      node.inputs = {match->x};
      node.formula = {{.activation = match->activation}};
      node.label = match->label;
    }
  }
  remove_dead_nodes(graph);
}

}  // namespace tilefold
