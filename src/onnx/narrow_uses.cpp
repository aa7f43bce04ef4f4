#include "onnx/narrow_uses.hpp"

#include <algorithm>
#include <utility>

#include "core/build.hpp"
#include "core/error.hpp"
#include "graph/nesting.hpp"

namespace tilefold {
namespace {

constexpr bool can_quantize = keeps("QuantizeLinear");
constexpr bool can_nest = keeps("If") || keeps("Loop") || keeps("Scan");

/// For each value, ONNX's code for its narrow type, or 0.
using NarrowCodes = std::vector<std::uint8_t>;

std::uint8_t code_of(const NarrowCodes& codes, ValueId id) { return id != no_value ? codes[id] : 0; }

bool only_moves(const Node& node) {
  return lists("Flatten,Identity,Reshape,Squeeze,Transpose,Unsqueeze,", node.op);
}

bool takes_narrow(const Node& node, std::size_t input, const NarrowType& type) {
  if (node.op == "Cast" || (input == 0 && only_moves(node))) return true;
  const bool is_scale = type.widened() == DataType::float32;
  if (node.op == "DequantizeLinear") return is_scale == (input == 1);
  if (node.op == "QuantizeLinear") return input == (is_scale ? 1 : 2);
  return node.op == "GatherBlockQuantized" && !is_scale && (input == 0 || input == 3);
}

/// Returns the code of the output's type, if that is narrow.
std::uint8_t settle_output_type(Node& quantize, const NarrowCodes& codes) {
  const std::uint8_t zero = code_of(codes, quantize.input(2));
  auto attribute = std::ranges::find(quantize.attributes, "output_dtype", &Attribute::name);
  if (attribute == quantize.attributes.end()) {
    if (zero != 0) quantize.attributes.push_back({"output_dtype", std::int64_t{zero}});
    return zero;
  }
  auto* given = std::get_if<std::int64_t>(&attribute->value);
  if (given == nullptr) return 0;
  if (*given == 0) *given = zero;
  const NarrowType* type = find_narrow_type(*given);
  const std::uint8_t code = type != nullptr ? type->code : 0;
  if (quantize.input(2) != no_value && code != zero)
    fail(mention(quantize), ": attribute 'output_dtype' must be the type of the zero point");
  return code;
}

void settle_graph(Graph& graph, NarrowCodes codes);

void settle_bodies(Node& node, const NarrowCodes& codes) {
  std::size_t next = node.inputs.size() - node.captured;
  for (Attribute& attribute : node.attributes) {
    auto* nested = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
    if (nested == nullptr) continue;
    Graph body = **nested;
    NarrowCodes inner(body.values.size());
    for (const ValueId id : body.captures) inner[id] = code_of(codes, node.input(next++));
    settle_graph(body, std::move(inner));
    *nested = std::make_shared<const Graph>(std::move(body));
  }
}

void settle_graph(Graph& graph, NarrowCodes codes) {
  for (Node& node : graph.nodes) {
    if (node.internal && node.op == "UnpackNarrow")
      codes[node.outputs[0]] = std::any_cast<NarrowForm>(&node.parameters)->type.code;
    for (std::size_t index = 0; index + node.captured < node.inputs.size(); ++index) {
      const NarrowType* type = find_narrow_type(code_of(codes, node.inputs[index]));
      if (type != nullptr && !takes_narrow(node, index, *type)) {
        fail(mention(node), ": input ", quote(graph.values[node.inputs[index]].name), " is ", int{type->bits},
             "-bit, which only Cast, views and the operators that quantize or dequantize can take");
      }
    }
    if (node.op == "DequantizeLinear" || node.op == "GatherBlockQuantized") {
      const ValueId zero = node.input(node.op == "DequantizeLinear" ? 2 : 3);
      if (zero != no_value && codes[zero] != code_of(codes, node.inputs[0]))
        fail(mention(node), ": the input and its zero point must have the same type");
      if (const NarrowType* type = find_narrow_type(code_of(codes, node.input(0)))) node.parameters = *type;
    }
    if (!node.outputs.empty() && node.outputs[0] != no_value) {
      if (only_moves(node)) codes[node.outputs[0]] = code_of(codes, node.input(0));
      if (can_quantize && node.op == "QuantizeLinear")
        codes[node.outputs[0]] = settle_output_type(node, codes);
    }
    if (can_nest) settle_bodies(node, codes);
  }
  for (const Port& output : graph.outputs) {
    if (const NarrowType* type = find_narrow_type(codes[output.value]))
      fail(ErrorCode::unsupported, "output ", quote(output.name), " is ", int{type->bits},
           "-bit, in a type that is not supported");
  }
}

}  // namespace

Node unpacking_node(std::string name, const NarrowForm& form, ValueId bytes, ValueId output) {
  Node node = make_node(std::move(name), "UnpackNarrow", {bytes}, output);
  node.internal = true;
  node.parameters = form;
  return node;
}

void settle_narrow_uses(Graph& graph) { settle_graph(graph, NarrowCodes(graph.values.size())); }

}  // namespace tilefold
