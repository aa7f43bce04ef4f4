// SSE2's floats.
#pragma once

#include "microkernels/templates/xsimd_vectors.hpp"
#include "microkernels/x86/partial.hpp"

namespace tilefold::kernels {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): each ISA's object has its own copy

struct Sse2 : XsimdVectors<xsimd::sse2> {
  TILEFOLD_INLINE static Vec max(Vec bound, Vec x) { return _mm_max_ps(bound, x); }
  TILEFOLD_INLINE static Vec min(Vec bound, Vec x) { return _mm_min_ps(bound, x); }
  TILEFOLD_INLINE static Vec load_first(const float* from, Index count) { return load_few(from, count); }
  TILEFOLD_INLINE static void store_first(float* to, Vec value, Index count) { store_few(to, value, count); }

  /// Assembly, because GCC would add into the product's register, copy the result back and spill a sum.
  TILEFOLD_INLINE static Vec fma_in_place(__m128 a, __m128 b, __m128 sum) {
    TILEFOLD_ASM("addps %1, %0" : "+x"(sum) : "x"(_mm_mul_ps(a, b)));
    return sum;
  }

  TILEFOLD_INLINE static __m128i bytes_atop_words(const void* from) {
    const __m128i bytes = _mm_cvtsi32_si128(load_word<std::int32_t>(from));
    const __m128i pairs = _mm_unpacklo_epi8(bytes, bytes);
    return _mm_unpacklo_epi16(pairs, pairs);
  }

  TILEFOLD_INLINE static Vec load_numbers(const std::uint8_t* from) {
    return _mm_cvtepi32_ps(_mm_srli_epi32(bytes_atop_words(from), 24));
  }
  TILEFOLD_INLINE static Vec load_numbers(const std::int8_t* from) {
    return _mm_cvtepi32_ps(_mm_srai_epi32(bytes_atop_words(from), 24));
  }
  TILEFOLD_INLINE static Vec load_numbers(const std::int32_t* from) {
    return _mm_cvtepi32_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }

  TILEFOLD_INLINE static void store_low_bytes(std::uint8_t* to, Vec value) {
    const __m128i words = _mm_and_si128(_mm_castps_si128(value), _mm_set1_epi32(0xFF));
    const __m128i shorts = _mm_packs_epi32(words, words);
    const std::int32_t bytes = _mm_cvtsi128_si32(_mm_packus_epi16(shorts, shorts));
    TILEFOLD_MEMCPY(to, &bytes, sizeof bytes);
  }
};

}  // namespace
}  // namespace tilefold::kernels
