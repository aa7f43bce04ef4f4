// Cuts a program's layers into steps. Of all the ways to form depth-first groups, it takes the fastest whose
// arena is near the least possible.
#pragma once

#include <vector>

#include "runtime/program.hpp"

namespace tilefold {

struct GroupLimits {
  Index l2_bytes = 0;
  Index l3_bytes = 0;
  /// How far the arena may exceed the least possible, for the sake of speed.
  Index spare_bytes = 0;
};

GroupLimits host_group_limits();

/// For a program whose layers are prepared, and whose reuse is planned. Adds a root to the graph for each
/// group's buffers.
std::vector<Step> plan_steps(Program& program, const GroupLimits& limits);

}  // namespace tilefold
