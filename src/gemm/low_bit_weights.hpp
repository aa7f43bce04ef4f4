// Low-bit weights as a model holds them, and how the products that pack them read them.
#pragma once

#include <cstdint>

#include <tilefold/types.hpp>

namespace tilefold {

/// A borrowed matrix of integers of 2, 4 or 8 bits. Strides count elements, and a byte's low bits come first.
struct SmallIntegers {
  const std::uint8_t* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 0;
};

/// B[p][j] = (levels[p][j] - zero point[p / block][j]) * scales[p / block][j] * factor.
struct LowBitWeights {
  int bits = 4;  ///< or 8; or 2, which are packed as 4
  bool is_signed = false;
  Index block = 0;  ///< a multiple of 8, or at least k
  SmallIntegers levels{};
  /// If not null, row p of B has the levels of row `row_order[p]`.
  const Index* row_order = nullptr;
  MatrixView scales{};
  /// Integers like the levels, or floats, or neither: then each is `zero_point`.
  SmallIntegers zero_points{};
  MatrixView real_zero_points{};
  int zero_point = 0;
  float factor = 1;

  /// Selects the layout of bitsandbytes, whose 4-bit levels have no zero point, and stand for these 16
  /// numbers. A byte's high half comes first. Blocks run on from one column into the next, so the scales are
  /// one row, and k must be a multiple of 8. The numbers must outlive the product.
  const float* codebook = nullptr;
};

/// 4 or 8. The functions below give levels and zero points as unsigned numbers of that many bits.
int packed_bits(const LowBitWeights& b);
/// A column's levels from `row` on, as many as fit and lie above row `k`.
std::uint32_t word_of_levels(const LowBitWeights& b, Index row, Index column, Index k);
float unsigned_zero_point(const LowBitWeights& b, Index block, Index column);
/// Without `LowBitWeights::factor`.
float scale_at(const LowBitWeights& b, Index row, Index column, Index k);

}  // namespace tilefold
