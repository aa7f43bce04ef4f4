#include "graph/nesting.hpp"
#include "ops/registry.hpp"
#include "passes/constant_folder.hpp"
#include "passes/passes.hpp"
#include "passes/weights.hpp"

namespace tilefold {

void fold_constants(Graph& graph, Environment& environment) {
  remove_dead_nodes(graph);
  ConstantFolder folder(graph, environment);
  const std::vector<bool> weights = find_weights(graph);
  for (Node& node : graph.nodes) {
    if (dequantizes_weights(graph, node, weights) || find_definition(node) == nullptr ||
        !bodies_of(node).empty())
      continue;
    const Operands operands = operands_of(graph, node);
    try {
      folder.fold(node, operands);
    } catch (const Error&) {
      for (Value* output : operands.outputs) {
        if (output == nullptr) continue;
        output->constant.reset();
        output->has_shape = false;
      }
    }
  }
  remove_dead_nodes(graph);
}

}  // namespace tilefold
