// Finds the fastest way to cut a program's layers into steps, among those whose arena is near the least.
#pragma once

#include "runtime/groups/estimate.hpp"

namespace tilefold {

/// The last step of the best way to run the layers before some point.
struct Cut {
  std::size_t first = 0;  ///< its first layer
  Banding banding{};      ///< if it has several
  double cycles = 0;      ///< of all those steps, beyond their layers on their own
};

/// One entry for each point, from before the first layer to after the last. `workspace` is all threads'
/// scratch, and `reserved` is what else a session will take of the memory limit.
std::vector<Cut> choose_cuts(const Dataflow& flow, const GroupLimits& limits, int threads, Index workspace,
                             Index reserved);

}  // namespace tilefold
