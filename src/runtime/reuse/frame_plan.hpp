#pragma once

#include "runtime/reuse/frame_graph.hpp"

namespace tilefold {

struct FramePlan final : ReusePlan {
  explicit FramePlan(FrameGraph nodes) : graph(std::move(nodes)) {}

  [[nodiscard]] std::unique_ptr<ReuseState> new_state(const Program& program) const override;
  bool ask_for_sparse_steps(Program& program) const override;

  FrameGraph graph;
  bool has_gate = false;
  /// For each node: the end of its group, whether it is kept, and the bytes that the cache holds for it.
  std::vector<std::size_t> group_ends;
  std::vector<bool> is_kept;
  std::vector<std::size_t> node_bytes;
  std::size_t all_bytes = 0;  ///< with those in the arena and the workspace
  /// The staging buffer, within a worker's scratch. A kept image is computed there, and then compared.
  Index staging_offset = 0;
  Index staging_bytes = 0;
};

}  // namespace tilefold
