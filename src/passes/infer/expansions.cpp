#include "passes/infer/expansions.hpp"

#include "core/bytes.hpp"
#include "graph/nesting.hpp"
#include "passes/attribute_reader.hpp"

namespace tilefold {

std::vector<Node> inline_known_branch(Graph& graph, const Node& node) {
  if (node.op != "If" || node.attributes.size() != 2 || node.inputs.size() != node.captured + 1 ||
      node.inputs[0] == no_value) {
    return {};
  }
  const Value& condition = graph.values[node.inputs[0]];
  if (!condition.constant || condition.type != DataType::boolean || condition.count() != 1) return {};
  const bool holds = condition.constant->bytes()[0] != std::byte{};
  for (const Body& body : bodies_of(node)) {
    if (body.name == (holds ? "then_branch" : "else_branch") && body.graph->inputs.empty())
      return inline_body(graph, *body.graph, std::span(node.inputs).subspan(body.first_capture), node);
  }
  return {};
}

std::vector<Node> interpolate_in_float(Graph& graph, const Node& node) {
  if (node.op != "Resize" || node.input(0) == no_value || node.outputs.size() != 1) return {};
  const DataType type = graph.values[node.inputs[0]].type;
  if (!is_byte(type) || AttributeReader{node.attributes}.take<std::string>("mode", "nearest") == "nearest")
    return {};

  const ValueId one = graph.add_value(node.name);
  const ValueId zero = graph.add_value(node.name);
  graph.values[one].set_constant(Tensor::own({}, std::vector{1.0F}));
  graph.values[zero].set_constant(type == DataType::int8 ? Tensor::own({}, std::vector<std::int8_t>{0})
                                                         : Tensor::own({}, std::vector<std::uint8_t>{0}));
  Node resize = node;
  resize.inputs[0] = graph.add_value(node.name);
  resize.outputs[0] = graph.add_value(node.name);
  return {make_node(node.name, "DequantizeLinear", {node.inputs[0], one, zero}, resize.inputs[0]), resize,
          make_node(node.name, "QuantizeLinear", {resize.outputs[0], one, zero}, node.outputs[0])};
}

}  // namespace tilefold
