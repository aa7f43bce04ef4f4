// Layers whose images are too large for L2 run together, a few rows at a time, so that what passes between
// them stays in it. Each worker takes its own rows through all of them. Results do not change by a bit.
#pragma once

#include "runtime/program.hpp"

namespace tilefold {

/// Joins the steps that gain by it, in a cache of this size. The last step of a pipeline then does the work
/// of all, and the values between them leave the arena.
void plan_pipelines(Program& program, Index cache_bytes);

}  // namespace tilefold
