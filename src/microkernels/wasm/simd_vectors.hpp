// WebAssembly's floats.
#pragma once

#include <wasm_simd128.h>

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): each ISA's object has its own copy

struct WasmSimd {
  using Vec = v128_t;
  static constexpr Index max_lanes = 4;

  TILEFOLD_INLINE static constexpr Index lanes() { return max_lanes; }
  TILEFOLD_INLINE static Vec broadcast(float value) { return wasm_f32x4_splat(value); }
  TILEFOLD_INLINE static Vec load(const float* from) { return wasm_v128_load(from); }
  TILEFOLD_INLINE static void store(float* to, Vec value) { wasm_v128_store(to, value); }

  TILEFOLD_INLINE static Vec load_first(const float* from, Index count) {
    if (count == 1) return wasm_v128_load32_zero(from);
    const Vec two = wasm_v128_load64_zero(from);
    return count == 2 ? two : wasm_v128_load32_lane(from + 2, two, 2);
  }

  TILEFOLD_INLINE static void store_first(float* to, Vec value, Index count) {
    if (count == 1) return wasm_v128_store32_lane(to, value, 0);
    wasm_v128_store64_lane(to, value, 0);
    if (count > 2) wasm_v128_store32_lane(to + 2, value, 2);
  }

  TILEFOLD_INLINE static Vec add(Vec a, Vec b) { return wasm_f32x4_add(a, b); }
  TILEFOLD_INLINE static Vec sub(Vec a, Vec b) { return wasm_f32x4_sub(a, b); }
  TILEFOLD_INLINE static Vec mul(Vec a, Vec b) { return wasm_f32x4_mul(a, b); }
  TILEFOLD_INLINE static Vec div(Vec a, Vec b) { return wasm_f32x4_div(a, b); }
  TILEFOLD_INLINE static Vec fma(Vec a, Vec b, Vec c) { return add(c, mul(a, b)); }
  TILEFOLD_INLINE static Vec sqrt(Vec x) { return wasm_f32x4_sqrt(x); }
  TILEFOLD_INLINE static Vec abs(Vec x) { return wasm_f32x4_abs(x); }

  // These give their first operand if either is NaN. On x86 they are one instruction, and f32x4.max is eight.
  TILEFOLD_INLINE static Vec max(Vec bound, Vec x) { return wasm_f32x4_pmax(x, bound); }
  TILEFOLD_INLINE static Vec min(Vec bound, Vec x) { return wasm_f32x4_pmin(x, bound); }
  TILEFOLD_INLINE static Vec select_le(Vec a, Vec b, Vec x, Vec y) {
    return wasm_v128_bitselect(x, y, wasm_f32x4_le(a, b));
  }

  template <int Shift, std::uint32_t Mask>
  TILEFOLD_INLINE static Vec masked_bits(const std::uint32_t* from) {
    return wasm_f32x4_convert_i32x4(
        wasm_v128_and(wasm_u32x4_shr(wasm_v128_load(from), Shift), wasm_u32x4_splat(Mask)));
  }

  TILEFOLD_INLINE static Vec low_bits_to_exponent(Vec x) { return wasm_i32x4_shl(x, 23); }

  TILEFOLD_INLINE static Vec load_numbers(const std::uint8_t* from) {
    return wasm_f32x4_convert_i32x4(
        wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from))));
  }
  TILEFOLD_INLINE static Vec load_numbers(const std::int8_t* from) {
    return wasm_f32x4_convert_i32x4(
        wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from))));
  }
  TILEFOLD_INLINE static Vec load_numbers(const std::int32_t* from) {
    return wasm_f32x4_convert_i32x4(wasm_v128_load(from));
  }

  TILEFOLD_INLINE static void store_low_bytes(std::uint8_t* to, Vec value) {
    const Vec bytes = wasm_i8x16_shuffle(value, value, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12);
    wasm_v128_store32_lane(to, bytes, 0);
  }
};

}  // namespace
}  // namespace tilefold::kernels
