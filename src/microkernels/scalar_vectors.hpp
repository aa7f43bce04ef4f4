// Vectors of one float, for any CPU.
#pragma once

#include <cstdint>

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): each ISA's object has its own copy

struct Scalar {
  using Vec = float;
  static constexpr Index max_lanes = 1;

  static constexpr Index lanes() { return 1; }
  static float broadcast(float value) { return value; }
  static float load(const float* from) { return *from; }
  static void store(float* to, float value) { *to = value; }
  static float load_first(const float* /*from*/, Index /*count*/) { return 0; }
  static float add(float a, float b) { return a + b; }
  static float sub(float a, float b) { return a - b; }
  static float mul(float a, float b) { return a * b; }
  static float div(float a, float b) { return a / b; }
  static float sqrt(float x) { return TILEFOLD_SQRTF(x); }
  static float abs(float x) { return TILEFOLD_FABSF(x); }
  static float max(float bound, float x) { return bound > x ? bound : x; }
  static float min(float bound, float x) { return bound < x ? bound : x; }
  static float select_le(float a, float b, float x, float y) { return a <= b ? x : y; }

  static float fma(float a, float b, float c) {
#ifdef __FP_FAST_FMAF
    return TILEFOLD_FMAF(a, b, c);
#else
    return a * b + c;
#endif
  }

  template <int Shift, std::uint32_t Mask>
  static float masked_bits(const std::uint32_t* from) {
    return static_cast<float>(static_cast<std::int32_t>(*from >> Shift & Mask));
  }

  static float low_bits_to_exponent(float x) {
    return TILEFOLD_BIT_CAST(float, TILEFOLD_BIT_CAST(std::uint32_t, x) << 23);
  }

  template <class Integer>
  static float load_numbers(const Integer* from) {
    return static_cast<float>(*from);
  }
  static void store_low_bytes(std::uint8_t* to, float x) {
    *to = static_cast<std::uint8_t>(TILEFOLD_BIT_CAST(std::uint32_t, x));
  }
};

}  // namespace
}  // namespace tilefold::kernels
