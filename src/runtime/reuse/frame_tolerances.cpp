// How far each of the frame cache's values may be off, and which inputs have a noise gate.
#include <algorithm>

#include "reuse/options.hpp"
#include "runtime/program.hpp"
#include "runtime/reuse/frame_graph.hpp"

namespace tilefold {
namespace {

/// The convolutions that a value reaches first.
struct Reach {
  std::optional<float> tolerance{};  ///< the least of theirs; nothing if there are none
  bool is_normalized = false;        ///< whether some layer on the way may shift or scale it
};

bool keeps_levels(const Node& node) {
  constexpr std::string_view ops[] = {"Cast",    "Concat", "Copy",           "DequantizeLinear", "Pad",
                                      "MaxPool", "Resize", "QuantizeLinear", "AveragePool",      "Conv"};
  // A conversion on its own is a formula that only copies.
  const bool computes = node.formula.size() > 1 || (node.formula.size() == 1 && node.formula[0].op);
  return !computes && std::ranges::find(ops, node.op) != std::end(ops);
}

std::vector<Reach> find_reaches(const FrameGraph& graph, const Program& program,
                                const LayerTolerances& tolerances) {
  std::vector<Reach> reaches(graph.nodes.size());
  for (std::size_t layer = program.layers.size(); layer-- > 0;) {
    Reach reach = reaches[graph.inputs + layer];
    reach.is_normalized = reach.is_normalized || !keeps_levels(program.node_of(layer));
    const std::optional<ConvShape>& conv = program.layers[layer].info.conv;
    // Depthwise layers only pass on the tolerance of what follows them.
    if (conv && (conv->groups == 1 || conv->group_inputs() > 1)) reach = {tolerances[layer].value_or(0)};
    if (!conv && is_convolution(program, layer)) reach = {integer_tolerance(program.options.reuse)};
    if (!reach.tolerance) continue;
    for (const FrameNode::Link& link : graph.nodes[graph.inputs + layer].links) {
      Reach& own = reaches[link.writer];
      own = {std::min(own.tolerance.value_or(*reach.tolerance), *reach.tolerance),
             own.is_normalized || reach.is_normalized};
    }
  }
  return reaches;
}

}  // namespace

bool is_convolution(const Program& program, std::size_t layer) {
  return program.layers[layer].info.conv || program.node_of(layer).op == "IntegerConv";
}

void set_tolerances(FrameGraph& graph, const Program& program, const LayerTolerances& tolerances) {
  const std::vector<Reach> reaches = find_reaches(graph, program, tolerances);
  // Before the first convolution, only the input itself approximates, as its levels may have any offset.
  std::vector<bool> is_convolved(graph.nodes.size());
  for (std::size_t index = graph.inputs; index < graph.nodes.size(); ++index) {
    FrameNode& node = graph.nodes[index];
    is_convolved[index] = is_convolution(program, index - graph.inputs) ||
                          std::ranges::any_of(node.links, [&](const FrameNode::Link& link) {
                            return static_cast<bool>(is_convolved[link.writer]);
                          });
    if (is_convolved[index]) node.tolerance = reaches[index].tolerance.value_or(0);
  }

  const ReuseOptions& options = program.options.reuse;
  std::optional<float> given_noise = options.noise;
  for (std::size_t index = 0; index < graph.inputs; ++index) {
    FrameNode& node = graph.nodes[index];
    if (!node.held || !node.held->pixels || !node.tiling) continue;
    HeldInput::Plan& held = *node.held;
    const auto& [tolerance, is_normalized] = reaches[index];
    if (!tolerance) {
      held.pixels.reset();
      continue;
    }
    held.tolerance = node.tolerance = *tolerance;
    held.is_normalized = is_normalized;
    const Index height = node.tiling->y.outputs;
    const Index width = node.tiling->x.outputs;
    if (held.pixels->channels() > Blocks::most_channels || std::min(height, width) < Blocks::side) continue;
    held.blocks.emplace(*program.backend.kernels, *held.pixels, height, width);
    held.has_gate = graph.has_gate;
    held.noise = std::exchange(given_noise, {});  // other pictures, such as masks, have other units
    held.follows_noise = !options.tolerance && options.layer_tolerances.empty();
  }
}

}  // namespace tilefold
