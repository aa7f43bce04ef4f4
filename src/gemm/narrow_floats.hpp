#pragma once

#include <cstdint>

#include "core/arithmetic.hpp"
#include "gemm/low_bit_weights.hpp"

namespace tilefold {

/// Writes these rows and columns of weights that are floats as one slab of a `LowBitMatrix`, whose panels are
/// `width` wide. What they leave of the slab is zeros.
void pack_slab(const LowBitWeights& b, Range rows, Range columns, Index width, std::uint32_t* to);

}  // namespace tilefold
