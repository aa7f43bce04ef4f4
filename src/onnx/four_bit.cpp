#include "onnx/four_bit.hpp"

#include <utility>

#include "core/error.hpp"
#include "graph/nesting.hpp"

namespace tilefold {
namespace {

void check_four_bit_uses(const Graph& graph, std::vector<bool> is_four_bit) {
  const auto marked = [&](const Node& node, std::size_t input) {
    return node.input(input) != no_value && is_four_bit[node.inputs[input]];
  };
  for (const Node& node : graph.nodes) {
    if (node.internal && node.op == "UnpackInt4") is_four_bit[node.outputs[0]] = true;
    for (std::size_t index = 0; index + node.captured < node.inputs.size(); ++index) {
      if (marked(node, index) && node.op != "DequantizeLinear" && node.op != "Cast") {
        fail(mention(node), ": input ", quote(graph.values[node.inputs[index]].name),
             " is 4-bit, which only DequantizeLinear and Cast can take");
      }
    }
    if (node.op == "DequantizeLinear" && node.input(2) != no_value && marked(node, 0) != marked(node, 2))
      fail(mention(node), ": the input and its zero point must both be 4-bit, or neither");
    for (const Body& body : bodies_of(node)) {
      std::vector<bool> inner(body.graph->values.size());
      std::size_t next = body.first_capture;
      for (const ValueId id : body.graph->captures) inner[id] = marked(node, next++);
      check_four_bit_uses(*body.graph, std::move(inner));
    }
  }
  for (const Port& output : graph.outputs) {
    if (is_four_bit[output.value]) fail("output ", quote(output.name), " is 4-bit, which is not supported");
  }
}

}  // namespace

Node unpacking_node(std::string name, const FourBitForm& form, ValueId bytes, ValueId output) {
  Node node = make_node(std::move(name), "UnpackInt4", {bytes}, output);
  node.internal = true;
  node.parameters = form;
  return node;
}

void check_four_bit_uses(const Graph& graph) {
  check_four_bit_uses(graph, std::vector<bool>(graph.values.size()));
}

}  // namespace tilefold
