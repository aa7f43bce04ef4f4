// VSX's floats.
#pragma once

#include <altivec.h>
// In standard C++, GCC makes macros of these words.
#undef bool
#undef pixel
#undef vector

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): each ISA's object has its own copy

struct Vsx {
  using Vec = __vector float;
  using Bits = __vector unsigned;
  using Words = __vector int;
  static constexpr Index max_lanes = 4;

  TILEFOLD_INLINE static constexpr Index lanes() { return max_lanes; }
  TILEFOLD_INLINE static Vec broadcast(float value) { return vec_splats(value); }
  TILEFOLD_INLINE static Vec load(const float* from) { return vec_xl(0, from); }
  TILEFOLD_INLINE static void store(float* to, Vec value) { vec_xst(value, 0, to); }

  TILEFOLD_INLINE static Vec load_first(const float* from, Index count) {
    return Vec{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
  }

  TILEFOLD_INLINE static void store_first(float* to, Vec value, Index count) {
    to[0] = value[0];
    if (count > 1) to[1] = value[1];
    if (count > 2) to[2] = value[2];
  }

  TILEFOLD_INLINE static Vec add(Vec a, Vec b) { return a + b; }
  TILEFOLD_INLINE static Vec sub(Vec a, Vec b) { return a - b; }
  TILEFOLD_INLINE static Vec mul(Vec a, Vec b) { return a * b; }
  TILEFOLD_INLINE static Vec div(Vec a, Vec b) { return a / b; }
  TILEFOLD_INLINE static Vec fma(Vec a, Vec b, Vec c) { return vec_madd(a, b, c); }
  TILEFOLD_INLINE static Vec sqrt(Vec x) { return vec_sqrt(x); }
  TILEFOLD_INLINE static Vec abs(Vec x) { return vec_abs(x); }

  // Not vec_max and vec_min, which drop a NaN.
  TILEFOLD_INLINE static Vec max(Vec bound, Vec x) { return select_le(x, bound, bound, x); }
  TILEFOLD_INLINE static Vec min(Vec bound, Vec x) { return select_le(bound, x, bound, x); }
  TILEFOLD_INLINE static Vec select_le(Vec a, Vec b, Vec x, Vec y) { return vec_sel(y, x, vec_cmple(a, b)); }

  /// Assembly fixes the instruction's form. Otherwise GCC copies sums between registers and spills some.
  TILEFOLD_INLINE static Vec fma_in_place(Vec a, Vec b, Vec c) {
    TILEFOLD_ASM("xvmaddasp %x0, %x1, %x2" : "+wa"(c) : "wa"(a), "wa"(b));
    return c;
  }

  /// The empty assembly keeps GCC from splitting this into four scalar loads.
  TILEFOLD_INLINE static Vec load_quad(const float* from) {
    Vec quad = load(from);
    TILEFOLD_ASM("" : "+wa"(quad));
    return quad;
  }

  template <int Lane>
  TILEFOLD_INLINE static Vec fma_lane(Vec a, Vec b, Vec c) {
    return fma_in_place(vec_splat(a, Lane), b, c);
  }

  template <int Shift, std::uint32_t Mask>
  TILEFOLD_INLINE static Vec masked_bits(const std::uint32_t* from) {
    return vec_float(vec_xl(0, from) >> Shift & Mask);
  }

  TILEFOLD_INLINE static Vec low_bits_to_exponent(Vec x) {
    return TILEFOLD_BIT_CAST(Vec, TILEFOLD_BIT_CAST(Bits, x) << 23);
  }

  template <class Byte>
  TILEFOLD_INLINE static Vec load_numbers(const Byte* from) {
    return vec_float(Words{from[0], from[1], from[2], from[3]});
  }

  TILEFOLD_INLINE static Vec load_numbers(const std::int32_t* from) { return vec_float(vec_xl(0, from)); }

  TILEFOLD_INLINE static void store_low_bytes(std::uint8_t* to, Vec value) {
    const auto shorts = vec_pack(TILEFOLD_BIT_CAST(Bits, value), TILEFOLD_BIT_CAST(Bits, value));
    const auto bytes = vec_pack(shorts, shorts);
    TILEFOLD_MEMCPY(to, &bytes, max_lanes);
  }
};

}  // namespace
}  // namespace tilefold::kernels
