// The integer kernel for CPUs with AVX2 or AVX-512, but no VNNI.
#pragma once

#include <immintrin.h>

#include "microkernels/templates/integer_gemm.hpp"

namespace tilefold::kernels {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): each ISA's object has its own copy

/// Pairs of 16-bit products. `vpmaddubsw` would take bytes, and be faster, but it saturates.
struct Avx2Dot {
  using Element = std::int16_t;
  using Sum = __m256i;
  static constexpr int group = 2;
  static constexpr int rows = 1;
  static constexpr double speed = 1.5;

  TILEFOLD_INLINE static constexpr Index lanes() { return 8; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const Sum*>(from));
  }
  TILEFOLD_INLINE static Sum load_a(const Element* const* a, Index p) {
    return _mm256_set1_epi32(load_word<std::int32_t>(a[0] + p));
  }
  TILEFOLD_INLINE static Sum load_b(const std::int8_t* from) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) {
    _mm256_storeu_si256(reinterpret_cast<Sum*>(to), sum);
  }

  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) {
    asm("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16(a, b)));
    return sum;
  }
};

}  // namespace
}  // namespace tilefold::kernels
