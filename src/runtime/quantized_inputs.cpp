#include "runtime/quantized_inputs.hpp"

#include <algorithm>
#include <cmath>

#include "core/bytes.hpp"
#include "gemm/copy.hpp"
#include "graph/custom_nodes.hpp"

namespace tilefold {
namespace {

/// Nothing unless the node is a plain QuantizeLinear to bytes, with one constant scale and zero point.
std::optional<Quantization> input_quantization(const Graph& graph, const Node& node) {
  if (node.op != "QuantizeLinear" || custom_operator_of(node) != nullptr || node.inputs.size() != 3 ||
      node.outputs.size() != 1 || std::ranges::count(node.inputs, no_value) > 0 ||
      node.outputs[0] == no_value)
    return {};
  const std::optional<Tensor>& scale = graph.values[node.inputs[1]].constant;
  const std::optional<Tensor>& zero = graph.values[node.inputs[2]].constant;
  if (!scale || !zero || scale->type() != DataType::float32 || scale->bytes().size() != sizeof(float) ||
      zero->bytes().size() != 1 || !is_byte(zero->type()))
    return {};
  const float step = float_at(scale->bytes().data());
  if (!std::isnormal(step) || step < 0) return {};
  const std::byte level = zero->bytes()[0];
  return Quantization{zero->type(), step,
                      zero->type() == DataType::int8 ? std::int32_t{static_cast<std::int8_t>(level)}
                                                     : static_cast<std::int32_t>(level)};
}

}  // namespace

void expose_quantized_inputs(Graph& graph) {
  for (Port& input : graph.inputs) {
    const auto reader =
        std::ranges::find(graph.nodes, input.value, [](const Node& node) { return node.input(0); });
    if (input.type != DataType::float32 || reader == graph.nodes.end() || Links(graph).uses[input.value] != 1)
      continue;
    input.quantization = input_quantization(graph, *reader);
    if (!input.quantization) continue;
    input.type = input.quantization->type;
    input.value = reader->outputs[0];
    graph.nodes.erase(reader);
  }
}

}  // namespace tilefold
