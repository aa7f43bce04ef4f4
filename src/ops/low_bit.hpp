#pragma once

#include "ops/operators.hpp"

namespace tilefold::ops {

Operator matmul_nbits;
/// What `pack_low_bit_weights` makes of a DequantizeLinear and the product that reads it.
Operator dequantizing_matmul;
/// What the reader makes of a 4-bit initializer.
Operator unpack_int4;

}  // namespace tilefold::ops
