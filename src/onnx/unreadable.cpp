#include "onnx/unreadable.hpp"

#include <utility>

#include "core/error.hpp"
#include "graph/nesting.hpp"

namespace tilefold {

Node unreadable_node(ValueId output, std::string complaint) {
  Node node = make_node(std::move(complaint), "Unreadable", {}, output);
  node.internal = true;
  return node;
}

void check_readable(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    require(!node.internal || node.op != "Unreadable", ErrorCode::unsupported, node.name);
    for (const Body& body : bodies_of(node)) check_readable(*body.graph);
  }
}

}  // namespace tilefold
