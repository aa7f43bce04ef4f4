#pragma once

#include <vector>

#include "ops/context.hpp"

namespace tilefold::ops {

/// Pools channels-last floats in two steps: across rows and slices, and then along the row. The first step's
/// vectors run across pixels too, so it suits images of few channels, and volumes. `axes` are one to three.
Kernel pool_separably(OpContext& op, std::vector<AxisFootprint> axes, PoolOp reduction, bool counts_padding);

}  // namespace tilefold::ops
