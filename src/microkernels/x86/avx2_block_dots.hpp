// What x86's products with int8 activations share.
#pragma once

#include <immintrin.h>

#include "microkernels/templates/block_dots.hpp"

namespace tilefold::kernels {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): each ISA's object has its own copy

struct Avx2Quantizer {
  TILEFOLD_INLINE static std::int32_t peak(const float* x) {
    const auto bits = [x](Index i) TILEFOLD_INLINE_LAMBDA {
      return _mm256_castps_si256(_mm256_loadu_ps(x + 8 * i)) & _mm256_set1_epi32(0x7fff'ffff);
    };
    const __m256i eight =
        _mm256_max_epi32(_mm256_max_epi32(bits(0), bits(1)), _mm256_max_epi32(bits(2), bits(3)));
    const __m128i four = _mm_max_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    const __m128i two = _mm_max_epi32(four, _mm_unpackhi_epi64(four, four));
    return _mm_cvtsi128_si32(_mm_max_epi32(two, _mm_srli_epi64(two, 32)));
  }

  TILEFOLD_INLINE static std::int32_t round(const float* x, float factor, std::int8_t* to, Index stride,
                                            Index steps) {
    const auto levels = [&](Index i) TILEFOLD_INLINE_LAMBDA {
      return _mm256_cvtps_epi32(_mm256_loadu_ps(x + 8 * i) * _mm256_set1_ps(factor));
    };
    // Packing works within halves of a vector, so these have the first and the last four of each step.
    const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(levels(0), levels(1)),
                                             _mm256_packs_epi32(levels(2), levels(3)));
    const __m128i firsts = _mm256_castsi256_si128(bytes);
    const __m128i lasts = _mm256_extracti128_si256(bytes, 1);
    const __m128i early = _mm_unpacklo_epi32(firsts, lasts);
    const __m128i late = _mm_unpackhi_epi32(firsts, lasts);
    _mm_storeu_si64(to, early);
    if (steps > 1) _mm_storeu_si64(to + stride, _mm_unpackhi_epi64(early, early));
    if (steps > 2) {
      _mm_storeu_si64(to + 2 * stride, late);
      _mm_storeu_si64(to + 3 * stride, _mm_unpackhi_epi64(late, late));
    }
    const __m256i four = _mm256_sad_epu8(bytes ^ _mm256_set1_epi8(-128), _mm256_setzero_si256());
    const __m128i two = _mm256_castsi256_si128(four) + _mm256_extracti128_si256(four, 1);
    return _mm_cvtsi128_si32(two + _mm_unpackhi_epi64(two, two)) - 128 * 32;
  }
};

/// All that `WordDots` needs but the product itself.
struct Avx2Words {
  using Sum = __m256i;
  static constexpr bool has_signed_bytes = false;

  TILEFOLD_INLINE static Sum broadcast(std::int32_t word) { return _mm256_set1_epi32(word); }
  TILEFOLD_INLINE static Sum load(const std::byte* from) {
    return _mm256_loadu_si256(reinterpret_cast<const Sum*>(from));
  }
  TILEFOLD_INLINE static Sum low_halves(Sum bytes) { return bytes & broadcast(0x0f0f'0f0f); }
  TILEFOLD_INLINE static Sum high_halves(Sum bytes) { return low_halves(_mm256_srli_epi32(bytes, 4)); }
  TILEFOLD_INLINE static Sum load_zero_points(const std::byte* from) {
    return _mm256_cvtepu8_epi32(_mm_loadu_si64(from));
  }
  TILEFOLD_INLINE static Sum multiply(Sum a, Sum b) { return _mm256_mullo_epi32(a, b); }
  TILEFOLD_INLINE static __m256 to_floats(Sum sum) { return _mm256_cvtepi32_ps(sum); }
};

}  // namespace
}  // namespace tilefold::kernels
