#pragma once

#include <bit>
#include <cstdint>

#include "core/arithmetic.hpp"
#include "core/float16.hpp"
#include "gemm/low_bit_weights.hpp"

namespace tilefold {

/// The type is float16 or bfloat16.
inline float widened(Half bits, DataType type) {
  return type == DataType::float16 ? std::bit_cast<Float16<10>>(bits).single()
                                   : std::bit_cast<Float16<7>>(bits).single();
}

/// Writes these rows and columns of weights that are floats as one slab of a `LowBitMatrix`, whose panels are
/// `width` wide. What they leave of the slab is zeros.
void pack_slab(const LowBitWeights& b, Range rows, Range columns, Index width, std::uint32_t* to);

}  // namespace tilefold
