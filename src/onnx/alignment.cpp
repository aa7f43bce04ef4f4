#include "onnx/alignment.hpp"

#include <algorithm>

#include "core/build.hpp"
#include "graph/containers.hpp"
#include "graph/nesting.hpp"

namespace tilefold {
namespace {

/// How a value is read if it is constant, from the least demanding way.
enum class Reading : std::uint8_t { packed, packed_if_matrix, in_place };

Reading reading_of(const Node& node, std::size_t input) {
  if (input == 1 && node.op == "MatMul") return Reading::packed_if_matrix;
  if (input == 1 && lists("Conv,ConvTranspose,FusedConv,FusedGemm,Gemm,", node.op)) return Reading::packed;
  return (input == 1 || input == 2) && lists("GRU,LSTM,RNN,", node.op) ? Reading::packed : Reading::in_place;
}

/// The most demanding way in which each value is read.
std::vector<Reading> readings_in(const Graph& graph) {
  std::vector<Reading> readings(graph.values.size());
  const auto note = [&](ValueId id, Reading reading) {
    if (id != no_value) readings[id] = std::max(readings[id], reading);
  };
  for (const Node& node : graph.nodes) {
    for (std::size_t input = 0; input < node.inputs.size() - node.captured; ++input)
      note(node.inputs[input], reading_of(node, input));
    for (const Body& body : bodies_of(node)) {
      const std::vector<Reading> inner = readings_in(*body.graph);
      for (std::size_t index = 0; index < body.graph->captures.size(); ++index)
        note(node.inputs[body.first_capture + index], inner[body.graph->captures[index]]);
    }
  }
  for (const Port& output : graph.outputs) note(output.value, Reading::in_place);
  return readings;
}

}  // namespace

void align_constants(Graph& graph) {
  const std::vector<Reading> readings = readings_in(graph);
  const auto align = [&](Tensor& tensor, ValueId id) {
    // Passes look into small constants, such as a factor that might be fused.
    constexpr std::size_t least_weights = 64;
    const Reading most = tensor.shape().size() == 2 ? Reading::packed_if_matrix : Reading::packed;
    const bool is_packed =
        id != no_value && readings[id] <= most && tensor.values<float>().size() >= least_weights;
    if (!is_packed && !is_aligned(tensor)) tensor = aligned(tensor);
  };
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (std::optional<Tensor>& constant = graph.values[id].constant) align(*constant, id);
  }
  for (Node& node : graph.nodes) {
    for (Attribute& attribute : node.attributes) {
      if (auto* tensor = std::get_if<Tensor>(&attribute.value))
        align(*tensor, node.op == "Constant" && node.outputs.size() == 1 ? node.outputs[0] : no_value);
    }
  }
}

}  // namespace tilefold
