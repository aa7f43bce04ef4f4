#pragma once

#include "runtime/reuse/frame_graph.hpp"

namespace tilefold {

/// How a node's output lasts from run to run.
enum class Keeping : std::uint8_t {
  none,
  whole,     ///< computed whole if anything has changed
  in_place,  ///< see `writes_in_place`
  compared   ///< computed into the staging buffer, and taken from there as a `KeptImage`
};

struct FramePlan final : ReusePlan {
  explicit FramePlan(FrameGraph nodes) : graph(std::move(nodes)) {}

  [[nodiscard]] std::unique_ptr<ReuseState> new_state(const Program& program) const override;
  bool ask_for_sparse_steps(Program& program) const override;

  [[nodiscard]] bool is_kept(std::size_t node) const { return keeping[node] != Keeping::none; }

  FrameGraph graph;
  /// For each node: the end of its group, how it is kept, and the bytes that the cache holds for it.
  std::vector<std::size_t> group_ends;
  std::vector<Keeping> keeping;
  std::vector<std::size_t> node_bytes;
  std::size_t all_bytes = 0;  ///< with those in the arena and the workspace
  /// The staging buffer, within a worker's scratch. A kept image is computed there, and then compared.
  Index staging_offset = 0;
  Index staging_bytes = 0;
};

}  // namespace tilefold
