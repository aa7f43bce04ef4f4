#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace tilefold {

struct Step;

/// Where values lie in a session's memory. Two share bytes only if their lifetimes do not meet.
struct ArenaLayout {
  std::size_t size = 0;
  /// For each root that a step uses, unless it is constant or external: bytes from the start, a multiple of a
  /// cache line.
  std::vector<std::size_t> offsets;
};

/// For each root, the last step that uses it; the number of steps if it must outlive them.
std::vector<std::size_t> last_uses(const Graph& graph, std::span<const Step> steps);

/// 0 for a root that lies elsewhere.
Index arena_bytes(const Value& root);

/// For a graph that has its layouts. Throws if the arena is over the memory limit, unless it is to be the
/// `tightest`, whatever the limit.
ArenaLayout plan_arena(const Graph& graph, std::span<const Step> steps, bool tightest = false);

/// Throws if no arena could hold a node's outputs, not even a row at a time. Preparing a node may make tables
/// of their size, so this comes first.
void require_room_for_outputs(const Graph& graph, const Node& node);

}  // namespace tilefold
