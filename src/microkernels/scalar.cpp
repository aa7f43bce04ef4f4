#include <cstdint>

#include "microkernels/isas.hpp"
#include "microkernels/templates/make_table.hpp"

namespace tilefold::kernels {
namespace {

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
  static float sqrt(float x) { return __builtin_sqrtf(x); }
  static float abs(float x) { return __builtin_fabsf(x); }
  static float max(float bound, float x) { return bound > x ? bound : x; }
  static float min(float bound, float x) { return bound < x ? bound : x; }
  static float select_le(float a, float b, float x, float y) { return a <= b ? x : y; }

  static float fma(float a, float b, float c) {
#ifdef __FP_FAST_FMAF
    return __builtin_fmaf(a, b, c);
#else
    return a * b + c;
#endif
  }

  static float low_bits_to_exponent(float x) {
    return __builtin_bit_cast(float, __builtin_bit_cast(std::uint32_t, x) << 23);
  }
};

}  // namespace

KernelTable scalar_table() { return make_table<Scalar, Registers<3, 4>>("scalar"); }

}  // namespace tilefold::kernels
