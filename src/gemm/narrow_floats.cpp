#include "gemm/narrow_floats.hpp"

#include <algorithm>
#include <cstring>

namespace tilefold {
namespace {

constexpr Index widest_panel = Index{low_bit_vectors} * 64;

/// Part of a row of a matrix whose elements have 6, 8 or 16 bits.
void read_codes(SmallIntegers matrix, int bits, Index row, Range columns, std::uint16_t* to) {
  const Index first = row * matrix.row_stride + columns.begin * matrix.column_stride;
  const Index count = columns.size();
  const Index step = matrix.column_stride;
  if (bits == 16) {
    for (Index j = 0; j < count; ++j) std::memcpy(to + j, matrix.data + 2 * (first + j * step), 2);
  } else if (bits == 8 && step == 1) {
    std::copy_n(matrix.data + first, count, to);
  } else {
    for (Index j = 0; j < count; ++j) {
      const std::int64_t bit = std::int64_t{first + j * step} * bits;
      const std::uint8_t* const byte = matrix.data + (bit >> 3);
      const unsigned window = (bit & 7) + bits > 8 ? byte[0] | unsigned{byte[1]} << 8U : byte[0];
      to[j] = static_cast<std::uint16_t>(window >> (bit & 7) & ((1U << bits) - 1));
    }
  }
}

/// Turns a slab of E3M2 codes into its three planes, in place.
void fold_into_planes(std::uint16_t* codes, Index width) {
  const Index plane = 2 * width;
  std::uint16_t pairs[4][2 * widest_panel];
  for (Index p = 0; p < 4; ++p) {
    for (Index i = 0; i < plane; ++i) {
      const auto both =
          static_cast<std::uint16_t>(codes[2 * p * plane + i] | codes[(2 * p + 1) * plane + i] << 8U);
      pairs[p][i] = static_cast<std::uint16_t>((both & 0x1f1fU) | (both & 0x2020U) << 2U);
    }
  }
  for (Index i = 0; i < plane; ++i) {
    const std::uint16_t last = pairs[3][i];
    codes[i] = static_cast<std::uint16_t>(pairs[0][i] | (last & 0x0303U) << 5U);
    codes[plane + i] = static_cast<std::uint16_t>(pairs[1][i] | (last & 0x0c0cU) << 3U);
    codes[2 * plane + i] =
        static_cast<std::uint16_t>(pairs[2][i] | (last & 0x1010U) << 1U | (last & 0x8080U) >> 1U);
  }
}

}  // namespace

void pack_slab(const LowBitWeights& b, Range rows, Range columns, Index width, std::uint32_t* to) {
  std::uint16_t codes[narrow_slab * widest_panel];
  std::fill_n(codes, narrow_slab * width, 0);
  for (Index p = 0; p < rows.size(); ++p)
    read_codes(b.levels, b.bits, rows.begin + p, columns, codes + p * width);

  if (b.kind == Levels::bfloat16) {
    for (const std::uint16_t* even = codes; even != codes + narrow_slab * width; even += 2 * width) {
      for (Index j = 0; j < width; ++j) *to++ = even[j] | std::uint32_t{even[width + j]} << 16U;
    }
    return;
  }
  if (b.kind == Levels::e3m2) fold_into_planes(codes, width);
  if (b.has_fractions) {
    std::fill_n(codes + 6 * width, width, 0);
    read_codes(b.fractions, 16, rows.begin / narrow_slab, columns, codes + 6 * width);
  }
  std::memcpy(to, codes, static_cast<std::size_t>(packed_bits(b) * width) * sizeof *codes);
}

}  // namespace tilefold
