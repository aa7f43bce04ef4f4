// Makes a program's steps: single layers, and depth-first groups where they save time or memory.
#pragma once

#include <vector>

#include "runtime/program.hpp"

namespace tilefold {

struct GroupLimits {
  Index l2_bytes = 0;
  Index l3_bytes = 0;
  /// What the workspace may take together with any arena beyond the least possible, for the sake of speed.
  /// The arena may always be a quarter larger.
  Index spare_bytes = 0;
};

GroupLimits host_group_limits();

/// For a program whose layers are prepared, and whose reuse is planned. Adds a root to the graph for each
/// group's buffers.
std::vector<Step> plan_steps(Program& program, const GroupLimits& limits);

}  // namespace tilefold
