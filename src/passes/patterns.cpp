#include "passes/patterns.hpp"
#include "passes/decomposition.hpp"

namespace tilefold {
namespace {

std::optional<Cubic> combine(BinaryOp op, const Cubic& a, const Cubic& b) {
  if (op != BinaryOp::add && op != BinaryOp::multiply) return {};
  Cubic result{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (op == BinaryOp::add) result[i] = a[i] + b[i];
    for (std::size_t j = 0; op == BinaryOp::multiply && j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return {};
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

}  // namespace

Node* Patterns::producer(ValueId id, std::string_view op) const {
  if (links_.producer[id] == Links::no_node) return nullptr;
  Node& node = graph_.nodes[links_.producer[id]];
  return !node.deferred && (op.empty() || node.op == op) ? &node : nullptr;
}

Node* Patterns::sole_producer(ValueId id, std::string_view op) const {
  return links_.uses[id] == 1 ? producer(id, op) : nullptr;
}

const Node* Patterns::sole_step(ValueId id) const {
  const Node* node = sole_producer(id);
  return node != nullptr && node->formula.size() == 1 ? node : nullptr;
}

const Node* Patterns::sole_step(ValueId id, BinaryOp op) const {
  const Node* node = sole_producer(id);
  return node != nullptr && is_step(*node, op) ? node : nullptr;
}

std::optional<ValueId> Patterns::before_reshape(ValueId id) const {
  const Node* node = producer(id);
  const auto* views = kind_of<kind::Views>(node);
  if (views == nullptr || views->outputs.size() != 1 || !is_planar(views->outputs[0])) return {};
  return value(node->inputs[0]).count() == value(id).count() ? std::optional(node->inputs[0]) : std::nullopt;
}

std::optional<double> Patterns::scalar(ValueId id) const {
  const std::optional<Tensor>& constant = value(id).constant;
  if (!constant || constant->values<float>().size() != 1) return {};
  return constant->values<float>()[0];
}

std::optional<Cubic> Patterns::polynomial(ValueId id, ValueId x, int steps) const {
  if (id == x) return Cubic{0, 1};
  if (const std::optional<double> number = scalar(id)) return Cubic{*number};
  const Node* node = sole_producer(id);
  if (node == nullptr || node->formula.empty() || std::cmp_greater(node->formula.size(), steps)) return {};

  steps -= static_cast<int>(node->formula.size());
  std::vector<Cubic> results;
  const auto operand = [&](Term term) {
    return term.is_result ? results[term.index] : polynomial(node->inputs[term.index], x, steps);
  };
  for (const Instruction& step : node->formula) {
    if (!step.op) return {};
    const std::optional<Cubic> a = operand(step.a);
    const std::optional<Cubic> b = a ? operand(step.b) : std::nullopt;
    const std::optional<Cubic> result = a && b ? combine(*step.op, *a, *b) : std::nullopt;
    if (!result) return {};
    results.push_back(*result);
  }
  return results.back();
}

bool is_step(const Node& node, BinaryOp op) { return node.formula.size() == 1 && node.formula[0].op == op; }

std::array<std::pair<ValueId, ValueId>, 2> either_order(const Node& node) {
  return {{{node.inputs[0], node.inputs[1]}, {node.inputs[1], node.inputs[0]}}};
}

void adopt_formula(Graph& graph, Node& node) {
  auto [formula, constants] = std::get<kind::Elementwise>(std::exchange(node.traits.kind, {}));
  std::vector<ValueId> operands = std::exchange(node.inputs, {});
  for (Tensor& constant : constants) operands.push_back(add_constant(graph, node.name, std::move(constant)));
  const auto renumber = [&](Term& term) {
    if (term.is_result) return;
    node.inputs.push_back(operands[term.index]);
    term.index = node.inputs.size() - 1;
  };
  node.formula = std::move(formula);
  for (Instruction& instruction : node.formula) {
    renumber(instruction.a);
    if (instruction.reads_b()) renumber(instruction.b);
  }
}

void take_place_of(Node& node, Node& producer) {
  producer.outputs = node.outputs;
  node = std::exchange(producer, {});
}

void make_internal(Node& node, std::string_view op, std::vector<ValueId> inputs, std::any parameters) {
  node.op = node.label = op;
  node.internal = true;
  node.inputs = std::move(inputs);
  node.parameters = std::move(parameters);
  node.attributes = {};
  node.formula = {};
  node.traits = {};
}

}  // namespace tilefold
