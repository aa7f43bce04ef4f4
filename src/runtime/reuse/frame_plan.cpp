// Fits the frame cache's groups into its memory.
#include "runtime/reuse/frame_plan.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "runtime/program.hpp"
#include "runtime/reuse/sparse_pass.hpp"

namespace tilefold {
namespace {

/// The rows of an image that are staged at once, unless one row of tiles is more.
constexpr Index most_staging_bytes = 384 << 10;

/// Calls `visit(root)` on those of a layer's outputs.
void for_each_root(const Program& program, std::size_t layer, FunctionRef<void(ValueId)> visit) {
  for (const ValueId id : program.node_of(layer).outputs) {
    if (id != no_value) visit(program.graph.values[id].root);
  }
}

/// Returns all the bytes that these groups hold. One staging buffer counts, so that threads change no result.
std::size_t set_groups(FramePlan& plan, const Program& program, const std::vector<std::size_t>& ends) {
  const FrameGraph& graph = plan.graph;
  plan.group_ends.clear();
  plan.keeping.clear();
  plan.node_bytes.clear();
  plan.staging_bytes = 0;
  plan.bytes = 0;
  std::set<ValueId> roots;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const FrameNode& node = graph.nodes[index];
    const bool is_input = index < graph.inputs;
    plan.group_ends.push_back(is_input ? graph.inputs : *std::ranges::upper_bound(ends, index));
    const auto is_kept = [&](std::size_t writer) { return plan.is_kept(writer); };
    plan.keeping.push_back(node.is_volatile || (!is_input && node.last_reader < plan.group_ends.back())
                               ? Keeping::none
                           : writes_in_place(graph, index, is_kept) ? Keeping::in_place
                           : node.image                             ? Keeping::compared
                                                                    : Keeping::whole);

    std::size_t bytes = SparsePass::mask_bytes(node);
    if (node.held) bytes += node.held->bytes();
    if (plan.keeping.back() == Keeping::compared && node.image && node.tiling) {
      bytes += KeptImage::bytes(node.image->pixels);
      const TileAxis& y = node.tiling->y;
      const Index row = node.row_bytes();
      plan.staging_bytes =
          std::max(plan.staging_bytes, std::min(y.outputs * row, std::max(y.tile * row, most_staging_bytes)));
    }
    plan.bytes += bytes;
    if (plan.is_kept(index) && !is_input) {
      for_each_root(program, index - graph.inputs, [&](ValueId root) {
        if (roots.insert(root).second) bytes += program.graph.values[root].byte_size();
      });
    }
    plan.node_bytes.push_back(bytes);
  }
  return std::accumulate(plan.node_bytes.begin(), plan.node_bytes.end(),
                         static_cast<std::size_t>(plan.staging_bytes));
}

}  // namespace

bool FramePlan::ask_for_sparse_steps(Program& program) const {
  for (std::size_t layer = 0; layer < program.layers.size(); ++layer) {
    const std::size_t index = graph.inputs + layer;
    program.layers[layer].begins_step = layer == 0 || group_ends[index - 1] == index;
    if (is_kept(index))
      for_each_root(program, layer, [&](ValueId root) { program.graph.values[root].pinned = true; });
  }
  return true;
}

std::shared_ptr<const ReusePlan> plan_frames(Program& program, const LayerTolerances& tolerances,
                                             std::size_t most_bytes) {
  if (program.layers.empty()) return nullptr;
  auto plan = std::make_shared<FramePlan>(FrameGraph(program, tolerances));
  // Memory has a price too. Keeping every output would have to save this share of a run's cycles.
  constexpr double share_for_all = 0.05;
  double cycles = 0;
  double bytes = 1;
  for (const FrameNode& node : plan->graph.nodes) {
    cycles += node.cycles;
    bytes += static_cast<double>(node.output_bytes);
  }
  const double lowest_price = share_for_all * cycles / bytes;
  // The dearer a byte, the fewer are kept, until only the inputs and outputs are.
  constexpr int doublings = 12;
  for (int doubling = 0; doubling <= doublings; ++doubling) {
    plan->all_bytes = set_groups(*plan, program, choose_groups(plan->graph, lowest_price * (1 << doubling)));
    if (plan->all_bytes > most_bytes) continue;
    plan->staging_offset = round_up(static_cast<Index>(program.scratch_bytes), cache_line);
    program.scratch_bytes = static_cast<std::size_t>(plan->staging_offset + plan->staging_bytes);
    return plan;
  }
  return nullptr;
}

}  // namespace tilefold
