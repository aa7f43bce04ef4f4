#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

/// Turns a dense block's Concat(a, b, c) into Concat(Concat(a, b), c), reusing the earlier node. A value can
/// be written in place into only one Concat, so this saves the copies.
void nest_concats(Graph& graph) {
  std::map<ValueId, Node> latest;  // by first input, before nesting
  for (Node& node : graph.nodes) {
    const auto* join = node.traits.as<kind::Concat>();
    if (join == nullptr || node.outputs[0] == no_value) continue;
    Node earlier = node;
    std::swap(earlier, latest[node.inputs[0]]);
    const std::size_t shared = earlier.inputs.size();
    if (shared == 0 || earlier.traits.as<kind::Concat>()->axis != join->axis ||
        shared >= node.inputs.size() ||
        !std::equal(earlier.inputs.begin(), earlier.inputs.end(), node.inputs.begin()))
      continue;
    node.inputs.erase(node.inputs.begin() + 1, node.inputs.begin() + static_cast<Index>(shared));
    node.inputs[0] = earlier.outputs[0];
  }
}

}  // namespace

void bypass_identities(Graph& graph) {
  std::vector<ValueId> same_as(graph.values.size());
  std::iota(same_as.begin(), same_as.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != no_value) id = same_as[id];
    }
    if (node.traits.identity) same_as[node.outputs[0]] = node.inputs[0];
  }
  for (Port& output : graph.outputs) output.value = same_as[output.value];
  remove_dead_nodes(graph);
}

void simplify(Graph& graph) {
  bypass_identities(graph);
  for (Node& node : graph.nodes) {
    if (node.traits.as<kind::Elementwise>()) adopt_formula(graph, node);
  }
  remove_dead_nodes(graph);
  nest_concats(graph);
}

}  // namespace tilefold
