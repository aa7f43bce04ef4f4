#include <numeric>
#include <utility>

#include "passes/passes.hpp"

namespace tilefold {
namespace {

/// Afterwards the node has one input for each term that its formula reads, and nothing else.
void adopt_formula(Graph& graph, Node& node) {
  std::vector<ValueId> operands = std::exchange(node.inputs, {});
  for (Tensor& constant : node.traits.constants) {
    operands.push_back(graph.add_value(node.name));
    graph.values.back().set_constant(std::move(constant));
  }
  const auto renumber = [&](Term& term) {
    if (term.is_result) return;
    node.inputs.push_back(operands[term.index]);
    term.index = node.inputs.size() - 1;
  };
  node.formula = std::move(node.traits.formula);
  for (Instruction& instruction : node.formula) {
    renumber(instruction.a);
    if (instruction.op) renumber(instruction.b);
  }
}

}  // namespace

void simplify(Graph& graph) {
  std::vector<ValueId> same_as(graph.values.size());
  std::iota(same_as.begin(), same_as.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != no_value) id = same_as[id];
    }
    if (node.traits.identity) {
      same_as[node.outputs[0]] = node.inputs[0];
    } else if (!node.traits.formula.empty()) {
      adopt_formula(graph, node);
    }
  }
  for (Port& output : graph.outputs) output.value = same_as[output.value];
  remove_dead_nodes(graph);
}

}  // namespace tilefold
