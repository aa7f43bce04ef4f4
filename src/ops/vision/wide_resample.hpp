#pragma once

#include "ops/engines/resample.hpp"

namespace tilefold::ops {

/// As `resample` with weights, but for any type and in double precision. It is slow, and computes no regions.
/// Integers are rounded and saturated.
Kernel wide_resample(OpContext& op, std::vector<AxisMap> maps, double fill);

}  // namespace tilefold::ops
