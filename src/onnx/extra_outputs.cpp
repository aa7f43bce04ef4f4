#include "onnx/extra_outputs.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "graph/nesting.hpp"

namespace tilefold {
namespace {

ValueId find_value(const Graph& graph, const std::string& name) {
  const std::string_view stem = std::string_view(name).substr(0, name.rfind('#'));
  int repeats = 0;
  for (ValueId id = 0; id < graph.values.size() && !name.empty(); ++id) {
    const std::string& own = graph.values[id].name;
    if (own == name || (own == stem && concat(stem, "#", ++repeats) == name)) return id;
  }
  return no_value;
}

bool lies_within(const Node& node, const std::string& name) {
  for (const Body& body : bodies_of(node)) {
    if (find_value(*body.graph, name) != no_value) return true;
    for (const Node& inner : body.graph->nodes) {
      if (lies_within(inner, name)) return true;
    }
  }
  return false;
}

}  // namespace

void add_extra_output(Graph& graph, const std::string& name) {
  if (std::ranges::count(graph.outputs, name, &Port::name) > 0) return;
  if (const ValueId id = find_value(graph, name); id != no_value) {
    graph.outputs.push_back({id, name, DataType::undefined, {}});
    return;
  }
  for (const Node& node : graph.nodes) {
    require(!lies_within(node, name), ErrorCode::invalid_argument, "value ", quote(name), " lies inside ",
            mention(node), ", where a run may compute it many times or never, and so cannot be an output");
  }
  fail(ErrorCode::invalid_argument, "it has no value ", quote(name));
}

}  // namespace tilefold
