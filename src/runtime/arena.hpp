#pragma once

#include <cstddef>
#include <vector>

#include "graph/graph.hpp"

namespace tilefold {

/// Where values lie in a session's memory. Two share bytes only if their lifetimes do not meet.
struct ArenaLayout {
  std::size_t size = 0;
  /// For each root that is neither constant nor external: bytes from the start, a multiple of a cache line.
  std::vector<std::size_t> offsets;
};

/// For each root, the last node that touches it; the number of nodes if it must outlive them.
std::vector<std::size_t> last_uses(const Graph& graph);

/// For a graph that has its layouts. Throws if the machine has too little memory.
ArenaLayout plan_arena(const Graph& graph);

}  // namespace tilefold
