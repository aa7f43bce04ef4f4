// Rounds a matrix of floats to one of the formats that kernels expand.
#pragma once

#include <string>

#include <tilefold/options.hpp>

#include "gemm/low_bit_product.hpp"

namespace tilefold {

/// A product with constant weights in float32, float16 or bfloat16, which it holds in `format`. Element (p,
/// j) is `b.data[p * row_stride + j * column_stride]`, and is multiplied by `factor`. Weights of 16 bits are
/// held exactly where the format is `stored`, which float32 cannot be, or `float16`. Throws an `Error` if a
/// weight that must be rounded is not finite.
LowBitProduct make_compressed_product(const KernelTable& kernels, GemmShape shape, const Weights& b,
                                      Index row_stride, Index column_stride, float factor,
                                      WeightFormat format, bool allows_int8);

}  // namespace tilefold
