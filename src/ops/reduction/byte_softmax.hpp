#pragma once

#include "ops/context.hpp"
#include "ops/engines/strided_loops.hpp"

namespace tilefold::ops {

/// The axis along which each softmax runs.
struct SoftmaxLine {
  Index size;
  Index input_stride;
  Index output_stride;
};

/// For a Softmax into which both of its conversions are fused. `others` visits the starts of the lines, in
/// the output and then in the input.
Kernel byte_softmax(OpContext& op, Loops others, SoftmaxLine line);

}  // namespace tilefold::ops
