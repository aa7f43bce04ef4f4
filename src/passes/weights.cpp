#include "passes/weights.hpp"

#include <algorithm>

namespace tilefold {

bool has_constant_inputs(const Graph& graph, const Node& node) {
  return std::ranges::all_of(node.inputs,
                             [&](ValueId id) { return id == no_value || graph.values[id].constant; });
}

bool takes_weights(const Node& node) {
  return node.domain.empty() && (node.op == "Conv" || node.op == "MatMul" || node.op == "Gemm") &&
         node.inputs.size() >= 2 && node.inputs.size() <= (node.op == "MatMul" ? 2 : 3) &&
         node.outputs.size() == 1;
}

std::vector<bool> find_weights(const Graph& graph) {
  std::vector<bool> found(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (takes_weights(node) && node.inputs[1] != no_value) found[node.inputs[1]] = true;
  }
  return found;
}

bool dequantizes_weights(const Graph& graph, const Node& node, const std::vector<bool>& weights) {
  return node.op == "DequantizeLinear" && node.outputs.size() == 1 && node.outputs[0] < weights.size() &&
         weights[node.outputs[0]] && has_constant_inputs(graph, node);
}

}  // namespace tilefold
