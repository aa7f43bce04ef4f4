#include "graph/nesting.hpp"

#include <utility>

#include "core/build.hpp"
#include "core/error.hpp"
#include "graph/containers.hpp"

namespace tilefold {

bool is_control_flow(const Node& node) {
  return has_control_flow && node.domain.empty() && lists("If,Loop,Scan,", node.op);
}

std::vector<Body> bodies_of(const Node& node) {
  std::vector<Body> bodies;
  std::size_t next = node.inputs.size() - node.captured;
  for (const Attribute& attribute : node.attributes) {
    const auto* nested = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
    if (nested == nullptr) continue;
    bodies.push_back({nested->get(), attribute.name, next});
    next += (*nested)->captures.size();
  }
  return bodies;
}

Body find_body(const Node& node, std::string_view name) {
  for (const Body& body : bodies_of(node)) {
    if (body.name == name) return body;
  }
  fail("attribute ", quote(name), " must be a graph");
}

void pass_constants_down(const Graph& graph, Node& node, FunctionRef<void(Graph&)> revise) {
  const std::vector<ValueId> inputs = node.inputs;
  std::size_t next = inputs.size() - std::exchange(node.captured, 0);
  node.inputs.resize(next);
  for (Attribute& attribute : node.attributes) {
    auto* nested = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
    if (nested == nullptr) continue;
    Graph body = **nested;
    for (const ValueId inner : std::exchange(body.captures, {})) {
      const ValueId outer = inputs[next++];
      if (outer != no_value && graph.values[outer].constant) {
        body.values[inner] = graph.values[outer];
      } else {
        body.captures.push_back(inner);
        node.inputs.push_back(outer);
      }
    }
    node.captured += body.captures.size();
    revise(body);
    *nested = std::make_shared<const Graph>(std::move(body));
  }
}

Graph standing_alone(const Graph& body, std::span<const Tensor> arguments) {
  Graph graph = body;
  graph.is_body = true;
  for (const ValueId id : std::exchange(graph.captures, {})) {
    graph.inputs.push_back({id, graph.values[id].name, DataType::undefined, {}});
  }
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Tensor& argument = arguments[index];
    Value& input = graph.values[graph.inputs[index].value];
    if (argument.type() == DataType::undefined) fail("input ", quote(input.name), " is missing");
    if (!is_container(argument.type())) input.set_shape(argument.type(), argument.shape());
  }
  return graph;
}

std::vector<Node> inline_body(Graph& graph, const Graph& body, std::span<const ValueId> arguments,
                              const Node& call) {
  std::vector<std::optional<ValueId>> outer(body.values.size());
  std::size_t next = 0;
  const auto bind = [&](ValueId id) { outer[id] = next < arguments.size() ? arguments[next++] : no_value; };
  for (const Port& input : body.inputs) bind(input.value);
  for (const ValueId id : body.captures) bind(id);
  const auto translate = [&](ValueId id) {
    if (id == no_value) return id;
    std::optional<ValueId>& found = outer[id];
    if (!found) {
      found = graph.values.size();
      graph.values.push_back(body.values[id]);
    }
    return *found;
  };

  std::vector<Node> nodes = body.nodes;
  for (Node& node : nodes) {
    for (ValueId& id : node.inputs) id = translate(id);
    for (ValueId& id : node.outputs) id = translate(id);
  }
  for (std::size_t index = 0; index < call.outputs.size(); ++index) {
    if (call.outputs[index] == no_value) continue;
    if (index >= body.outputs.size()) fail(mention(call), ": it has no output ", index);
    nodes.push_back(
        make_node(call.name, "Identity", {translate(body.outputs[index].value)}, call.outputs[index]));
  }
  return nodes;
}

Node make_node(std::string name, std::string op, std::vector<ValueId> inputs, ValueId output) {
  Node node;
  node.name = std::move(name);
  node.label = op;
  node.op = std::move(op);
  node.opset = 19;
  node.inputs = std::move(inputs);
  node.outputs = {output};
  return node;
}

}  // namespace tilefold
