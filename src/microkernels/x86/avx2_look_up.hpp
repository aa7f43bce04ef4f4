// Table look-ups for CPUs with AVX2, whose byte shuffle takes a table of 16.
#pragma once

#include <immintrin.h>

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): each ISA's object has its own copy

/// A shuffle gives 0 where the top bit is set, so each pair of them covers a sixteenth of both halves of the
/// table. Bits 4 to 6 then choose among the eight results.
TILEFOLD_INLINE __m256i look_up_32(const std::uint8_t* table, __m256i x) {
  const __m256i flipped = _mm256_xor_si256(x, _mm256_set1_epi8(-128));
  const auto sixteen = [&](int first) TILEFOLD_INLINE_LAMBDA {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table + first)));
  };
  const auto by_low_bits = [&](int first) TILEFOLD_INLINE_LAMBDA {
    return _mm256_or_si256(_mm256_shuffle_epi8(sixteen(first), x),
                           _mm256_shuffle_epi8(sixteen(first + 128), flipped));
  };
  const auto by_bit_4 = [&](int first) TILEFOLD_INLINE_LAMBDA {
    return _mm256_blendv_epi8(by_low_bits(first), by_low_bits(first + 16), _mm256_slli_epi16(x, 3));
  };
  const auto by_bit_5 = [&](int first) TILEFOLD_INLINE_LAMBDA {
    return _mm256_blendv_epi8(by_bit_4(first), by_bit_4(first + 32), _mm256_slli_epi16(x, 2));
  };
  return _mm256_blendv_epi8(by_bit_5(0), by_bit_5(64), _mm256_slli_epi16(x, 1));
}

/// Takes 16 bytes at a time, and two of those together, even from different rows.
[[maybe_unused]] void avx2_look_up(const std::uint8_t* table, const std::uint8_t* x, Index x_stride,
                                   const ByteBlock& block) {
  ByteBlock y = block;
  if (x_stride == y.columns && y.row_stride == y.columns) y = {y.data, 0, 1, y.rows * y.columns};
  __m128i waiting = _mm_setzero_si128();
  __m128i* waiting_to = nullptr;
  for (Index row = 0; row < y.rows; ++row, x += x_stride, y.data += y.row_stride) {
    Index i = 0;
    for (; i + 16 <= y.columns; i += 16) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(x + i));
      auto* to = reinterpret_cast<__m128i*>(y.data + i);
      if (waiting_to == nullptr) {
        waiting = bytes;
        waiting_to = to;
        continue;
      }
      _mm256_storeu2_m128i(to, waiting_to, look_up_32(table, _mm256_set_m128i(bytes, waiting)));
      waiting_to = nullptr;
    }
    for (; i < y.columns; ++i) y.data[i] = table[x[i]];
  }
  if (waiting_to != nullptr)
    _mm_storeu_si128(waiting_to, _mm256_castsi256_si128(look_up_32(table, _mm256_zextsi128_si256(waiting))));
}

}  // namespace
}  // namespace tilefold::kernels
