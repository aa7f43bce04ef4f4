// Low-bit weights as a model holds them, and how the products that pack them read them.
#pragma once

#include <cstdint>

#include "microkernels/table.hpp"

namespace tilefold {

/// A borrowed matrix of integers of up to 16 bits. Strides count elements, and a byte's low bits come first.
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

  /// Floats have no zero points. Their `bits` are 16, or for E3M2 6, or 8 where each code has a byte. Their
  /// `block` is a multiple of `narrow_slab`, or at least k.
  Levels kind = Levels::integers;
  /// For E3M2. `fractions` then has the 16-bit fields of `LowBitMatrix::bits`, one row for each slab.
  bool has_fractions = false;
  SmallIntegers fractions{};

  /// For integers: whether the scales need no more than float16's precision.
  bool has_half_scales = false;
  /// If not null, these are the scales, which `scales` gives only its strides.
  const Half* half_scales = nullptr;
};

/// As in `LowBitMatrix`. The functions below give integer levels and zero points as unsigned numbers of that
/// many bits.
int packed_bits(const LowBitWeights& b);
/// A column's levels from `row` on, as many as fit and lie above row `k`.
std::uint32_t word_of_levels(const LowBitWeights& b, Index row, Index column, Index k);
float unsigned_zero_point(const LowBitWeights& b, Index block, Index column);
/// Without `LowBitWeights::factor`.
float scale_at(const LowBitWeights& b, Index row, Index column, Index k);
/// The power of two that takes a column's largest scale to the top of float16's range, and so leaves the
/// most room below it. It is never a denormal.
float unit_of_scales(float largest);

}  // namespace tilefold
