#include "runtime/groups/dataflow.hpp"

#include <algorithm>

#include "runtime/groups/group.hpp"

namespace tilefold {
namespace {

Index row_bytes_of(const Value& image) {
  return static_cast<Index>(image.byte_size()) / image.shape[0] / image.height();
}

/// Whether each row of the view lies within the same row of its root, as in a channels-last image.
bool lies_by_rows(const Value& view, const Value& root) {
  if (view.rank() < 3 || root.rank() < 3 || root.count() == 0) return false;
  const Index height = root.height();
  if (view.shape[0] != root.shape[0] || view.height() != height) return false;
  const Index row = root.count() / root.shape[0] / height;
  Index last = view.offset;
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) continue;
    if (axis == 0 || (axis + 2 == view.rank() && view.rank() > 3)) {
      if (view.strides[axis] != (axis == 0 ? height * row : row)) return false;
    } else {
      last += (view.shape[axis] - 1) * view.strides[axis];
    }
  }
  return last < row;
}

Dataflow::Stage stage_of(const Program& program, std::size_t layer) {
  const KernelInfo& info = program.layers[layer].info;
  const Node& node = program.node_of(layer);
  if (info.footprints.empty() || info.band_unit == 0 || node.inputs.size() >= most_operands) return {};
  const Value& output = program.graph.values[node.outputs[0]];
  if (!fits_groups(output) || (program.reuse && program.reuse->takes_over(layer))) return {};

  Dataflow::Stage stage{.images = output.shape[0],
                        .height = output.height(),
                        .band_unit = info.band_unit,
                        .root = output.root,
                        .row_bytes = row_bytes_of(output),
                        .cycles = info.cycles > 0 ? info.cycles : static_cast<double>(output.count()),
                        .weight_bytes = static_cast<Index>(info.packed_bytes),
                        .is_first = program.layers[layer].begins_step};
  for (std::size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == no_value) continue;
    const std::optional<Footprint>& footprint = info.footprints[index];
    const Value& input = program.graph.values[node.inputs[index]];
    if (!input.constant) stage.reads.push_back({input.root, footprint ? &footprint->y : nullptr});
  }
  return stage;
}

}  // namespace

Dataflow::Dataflow(const Program& program, std::span<const Step> steps)
    : roots(program.graph.values.size()), live_bytes(steps.size() + 1), ending_bytes(steps.size() + 1) {
  const Graph& graph = program.graph;
  const std::vector<std::size_t> last = last_uses(graph, steps);
  for (std::size_t layer = 0; layer < steps.size(); ++layer) {
    stages.push_back(stage_of(program, layer));
    const auto use = [&](ValueId id, bool writes, bool by_rows) {
      if (id == no_value) return;
      const Value& value = graph.values[id];
      const Value& whole = graph.values[value.root];
      Root& root = roots[value.root];
      if (root.first == Links::no_node) {
        root = {whole.pinned ? 0 : layer, last[value.root], arena_bytes(whole), writes ? whole.height() : 0};
        live_bytes[root.first] += root.bytes;
        ending_bytes[root.last] += root.bytes;
      }
      if (!by_rows || !lies_by_rows(value, whole)) root.height = 0;
      if (root.height > 0 && root.row_bytes == 0) root.row_bytes = row_bytes_of(whole);
    };
    const Node& node = program.node_of(layer);
    const bool is_stage = stages.back().images > 0;
    for (std::size_t index = 0; index < node.inputs.size(); ++index)
      use(node.inputs[index], false, is_stage && program.layers[layer].info.footprints[index]);
    for (const ValueId id : node.outputs) use(id, true, is_stage);
  }
  for (std::size_t layer = 1; layer < steps.size(); ++layer)
    live_bytes[layer] += live_bytes[layer - 1] - ending_bytes[layer - 1];
}

}  // namespace tilefold
