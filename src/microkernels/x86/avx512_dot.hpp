// What the 512-bit integer kernels share.
#pragma once

#include "microkernels/x86/avx512_intrinsics.hpp"  // first, as it silences the intrinsics

#include "microkernels/templates/integer_gemm.hpp"

namespace tilefold::kernels {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): each ISA's object has its own copy

template <class A>
struct Avx512Sums {
  using Element = A;
  using Sum = __m512i;
  static constexpr int group = 4 / sizeof(A);
  static constexpr int rows = 1;

  TILEFOLD_INLINE static constexpr Index lanes() { return 16; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) { return _mm512_loadu_si512(from); }
  TILEFOLD_INLINE static Sum load_a(const Element* const* a, Index p) {
    return _mm512_set1_epi32(load_word<std::int32_t>(a[0] + p));
  }
  TILEFOLD_INLINE static Sum load_groups(const std::uint32_t* from) { return _mm512_loadu_si512(from); }
  TILEFOLD_INLINE static Sum widen(const std::uint8_t* from) {
    return _mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  TILEFOLD_INLINE static Sum load_b(const std::int8_t* from) { return _mm512_loadu_si512(from); }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) {
    _mm512_storeu_si512(to, sum);
  }
};

}  // namespace
}  // namespace tilefold::kernels
