#include <algorithm>
#include <utility>

#include "passes/passes.hpp"

namespace tilefold {
namespace {

/// Longer formulas would push their intermediate results out of the cache.
constexpr std::size_t longest_formula = 12;

/// Makes `node` compute `first`'s formula before its own, in place of reading its output.
void prepend(Node first, Node& node) {
  const std::size_t earlier = first.formula.size();
  const auto renumber = [&](Term& term) {
    if (term.is_result) {
      term.index += earlier;
    } else if (node.inputs[term.index] == first.outputs[0]) {
      term = {earlier - 1, true};
    } else {
      first.inputs.push_back(node.inputs[term.index]);
      term.index = first.inputs.size() - 1;
    }
  };
  for (Instruction instruction : node.formula) {
    renumber(instruction.a);
    if (instruction.reads_b()) renumber(instruction.b);
    first.formula.push_back(instruction);
  }
  node.inputs = std::move(first.inputs);
  node.formula = std::move(first.formula);
  node.label = first.label + "+" + node.label;
}

/// A formula that only `node` reads. One that is broadcast is left, as fusing would repeat its work.
Node* find_feeder(Graph& graph, const Links& links, const Node& node) {
  for (const ValueId id : node.inputs) {
    if (links.producer[id] == Links::no_node) continue;
    Node& feeder = graph.nodes[links.producer[id]];
    if (!feeder.formula.empty() && feeder.deferred == node.deferred &&
        feeder.formula.size() + node.formula.size() <= longest_formula &&
        std::cmp_equal(std::ranges::count(node.inputs, id), links.uses[id]) &&
        graph.values[id].shape == graph.values[node.outputs[0]].shape) {
      return &feeder;
    }
  }
  return nullptr;
}

}  // namespace

void fuse_chains(Graph& graph) {
  const Links links(graph);
  for (Node& node : graph.nodes) {
    if (node.formula.empty()) continue;
    while (Node* feeder = find_feeder(graph, links, node)) prepend(std::exchange(*feeder, {}), node);
  }
  remove_dead_nodes(graph);
}

}  // namespace tilefold
