#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {

void unflatten_products(Graph& graph) {
  const Patterns patterns(graph);
  for (Node& node : graph.nodes) {
    if (node.outputs.size() != 1 || !patterns.before_reshape(node.outputs[0])) continue;
    Node* product = patterns.sole_producer(node.inputs[0]);
    if (product == nullptr || !product->traits.fusable.row_reshapes) continue;
    const std::optional<ValueId> rows = patterns.before_reshape(product->inputs[0]);
    Shape leading = patterns.shape(node.outputs[0]);
    const Shape& flat = patterns.shape(node.inputs[0]);
    if (!rows || leading.size() < flat.size() || leading.back() != flat.back()) continue;
    leading.back() = patterns.shape(product->inputs[0]).back();
    if (patterns.shape(*rows) != leading) continue;

    product->inputs[0] = *rows;
    product->traits.fusable.channel_axis = leading.size() - 1;
    take_place_of(node, *product);
  }
  remove_dead_nodes(graph);
}

}  // namespace tilefold
