#pragma once

#include "ops/context.hpp"

namespace tilefold::ops {

/// InstanceNormalization of the whole batch as one image. Input and output are channels-last float32.
Kernel normalize_over_batch(OpContext& op, double epsilon);

}  // namespace tilefold::ops
