// What passes and the internal operators that they make agree on.
#pragma once

#include "ops/operators.hpp"

namespace tilefold {

/// The order of attention's output axes. Nearly every model joins the heads next, which then costs nothing.
inline AxisOrder heads_within_positions() { return {0, 2, 1, 3}; }

/// The inputs of IntegerConv and IntegerMatMul, which give (x - x_zero) * (weights - weight_zeros) * scales +
/// bias as floats, or as bytes where quantization is fused in. `weight_zeros` and `scales` have one entry, or
/// one for each output channel.
namespace scaled_input {
enum : std::uint8_t { x, weights, bias, x_zero, weight_zeros, scales };
}

}  // namespace tilefold
