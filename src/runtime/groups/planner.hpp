// Makes a program's steps: single layers, and depth-first groups where they save time or memory.
#pragma once

#include "core/cpu.hpp"
#include "runtime/program.hpp"

namespace tilefold {

struct GroupLimits {
  Index l2_bytes = host_cpu().l2.bytes;
  Index l3_bytes = host_cpu().l3.bytes / 2;  ///< other cores use it too
  /// Memory that may be spent on speed: the workspace, plus any arena above the minimum.
  Index spare_bytes = 20 << 20;
  /// Asks for the smallest arena, however slow, and whatever the memory limit.
  bool least_arena = false;
};

/// For a program whose layers are prepared, and whose reuse is planned. Adds a root to the graph for each
/// group's buffers.
std::vector<Step> plan_steps(Program& program, const GroupLimits& limits = {});

}  // namespace tilefold
