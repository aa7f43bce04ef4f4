#include "passes/infer/expansions.hpp"

#include <algorithm>

#include "core/bytes.hpp"
#include "graph/nesting.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/decomposition.hpp"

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

  const ValueId one = add_constant(graph, node.name, Tensor::own({}, std::vector{1.0F}));
  const ValueId zero = add_constant(graph, node.name,
                                    type == DataType::int8 ? Tensor::own({}, std::vector<std::int8_t>{0})
                                                           : Tensor::own({}, std::vector<std::uint8_t>{0}));
  Node resize = node;
  resize.inputs[0] = graph.add_value(node.name);
  resize.outputs[0] = graph.add_value(node.name);
  return {make_node(node.name, "DequantizeLinear", {node.inputs[0], one, zero}, resize.inputs[0]), resize,
          make_node(node.name, "QuantizeLinear", {resize.outputs[0], one, zero}, node.outputs[0])};
}

std::vector<Node> enlarge_by_shuffling(Graph& graph, const Node& node) {
  if (node.op != "ConvTranspose" || !node.domain.empty() || node.inputs.size() > 3 ||
      node.outputs.size() != 1 || node.input(0) == no_value || node.input(1) == no_value)
    return {};
  const Value& input = graph.values[node.inputs[0]];
  const Value& weights = graph.values[node.inputs[1]];
  constexpr Index most_outputs = 12;
  if (!weights.constant || weights.type != DataType::float32 || weights.rank() != 4 || weights.count() == 0 ||
      weights.count() / weights.shape[0] > most_outputs || input.type != DataType::float32 ||
      input.rank() != 4 || input.count() == 0 || input.shape[1] != weights.shape[0])
    return {};
  const Index block = weights.shape[2];
  const Index channels = weights.shape[1];
  const Value* bias = node.input(2) != no_value ? &graph.values[node.inputs[2]] : nullptr;
  if (bias != nullptr &&
      (!bias->constant || bias->type != DataType::float32 || bias->shape != Shape{channels}))
    return {};

  using List = std::vector<std::int64_t>;
  AttributeReader attributes{node.attributes};
  const auto is = [&](std::string_view name, const List& wanted) {
    return attributes.take<List>(name, wanted) == wanted;
  };
  if (weights.shape[3] != block || attributes.take<List>("strides", {}) != List{block, block} ||
      !is("kernel_shape", {block, block}) || !is("dilations", {1, 1}) || !is("pads", {0, 0, 0, 0}) ||
      !is("output_padding", {0, 0}) || attributes.take("group", 1) != 1 ||
      attributes.take<std::string>("auto_pad", "NOTSET") != "NOTSET" || !attributes.rest.empty())
    return {};

  const auto list = [&](const Shape& values) { return add_list(graph, node.name, values); };
  std::vector<Node> nodes;
  const auto add = [&](const char* op, std::vector<ValueId> inputs, std::vector<Attribute> given = {}) {
    return add_part(graph, nodes, node.name, op, std::move(inputs), std::move(given));
  };
  const ValueId filters = add("Transpose", {node.inputs[1]}, {{"perm", List{2, 3, 1, 0}}});
  std::vector<ValueId> operands{node.inputs[0], add("Reshape", {filters, list({-1, input.shape[1], 1, 1})})};
  if (bias != nullptr) operands.push_back(add("Tile", {node.inputs[2], list({block * block})}));
  add("DepthToSpace", {add("Conv", operands)}, {{"blocksize", std::int64_t{block}}});
  nodes.back().outputs = node.outputs;
  return nodes;
}

}  // namespace tilefold
