// NEON, for both AArch64 and ARMv7. Not on xsimd, which lacks lanes and only estimates quotients and roots.
// GEMM's multiply-adds are assembly: given intrinsics, GCC moves sums between registers, and spills some.
#include <arm_neon.h>

#include "microkernels/isas.hpp"
#include "microkernels/templates/make_table.hpp"

namespace tilefold::kernels {
namespace {

struct Neon {
  using Vec = float32x4_t;
  static constexpr Index max_lanes = 4;

  TILEFOLD_INLINE static constexpr Index lanes() { return max_lanes; }
  TILEFOLD_INLINE static Vec broadcast(float value) { return vdupq_n_f32(value); }
  TILEFOLD_INLINE static Vec load(const float* from) { return vld1q_f32(from); }
  TILEFOLD_INLINE static Vec load_quad(const float* from) { return load(from); }
  TILEFOLD_INLINE static void store(float* to, Vec value) { vst1q_f32(to, value); }

  TILEFOLD_INLINE static Vec load_first(const float* from, Index count) {
    if (count == 1) return vld1q_lane_f32(from, broadcast(0), 0);
    const Vec two = vcombine_f32(vld1_f32(from), vdup_n_f32(0));
    return count == 2 ? two : vld1q_lane_f32(from + 2, two, 2);
  }

  TILEFOLD_INLINE static void store_first(float* to, Vec value, Index count) {
    if (count == 1) {
      vst1q_lane_f32(to, value, 0);
    } else {
      vst1_f32(to, vget_low_f32(value));
      if (count == 3) vst1q_lane_f32(to + 2, value, 2);
    }
  }

  TILEFOLD_INLINE static Vec add(Vec a, Vec b) { return vaddq_f32(a, b); }
  TILEFOLD_INLINE static Vec sub(Vec a, Vec b) { return vsubq_f32(a, b); }
  TILEFOLD_INLINE static Vec mul(Vec a, Vec b) { return vmulq_f32(a, b); }
  TILEFOLD_INLINE static Vec abs(Vec x) { return vabsq_f32(x); }
  TILEFOLD_INLINE static Vec max(Vec bound, Vec x) { return vmaxq_f32(bound, x); }
  TILEFOLD_INLINE static Vec min(Vec bound, Vec x) { return vminq_f32(bound, x); }
  TILEFOLD_INLINE static Vec select_le(Vec a, Vec b, Vec x, Vec y) {
    return vbslq_f32(vcleq_f32(a, b), x, y);
  }

  TILEFOLD_INLINE static Vec low_bits_to_exponent(Vec x) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23));
  }

#ifdef __aarch64__
  TILEFOLD_INLINE static Vec div(Vec a, Vec b) { return vdivq_f32(a, b); }
  TILEFOLD_INLINE static Vec sqrt(Vec x) { return vsqrtq_f32(x); }
  TILEFOLD_INLINE static Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }

  TILEFOLD_INLINE static Vec fma_scalar(float a, Vec b, Vec c) {
    asm("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(c) : "w"(b), "w"(a));
    return c;
  }

  template <int Lane>
  TILEFOLD_INLINE static Vec fma_lane(Vec a, Vec b, Vec c) {
    asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(c) : "w"(b), "w"(a), "i"(Lane));
    return c;
  }
#else
  // ARMv7's NEON only estimates these two, and 6 / 3 must be 2. VFP shares its registers, and is exact.
  TILEFOLD_INLINE static Vec div(Vec a, Vec b) {
    return Vec{a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3]};
  }
  TILEFOLD_INLINE static Vec sqrt(Vec x) {
    return Vec{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
  }

  // The fused multiply-add needs VFPv4 and has no form by lane, so nothing here fuses.
  TILEFOLD_INLINE static Vec fma(Vec a, Vec b, Vec c) { return vmlaq_f32(c, a, b); }

  TILEFOLD_INLINE static Vec fma_scalar(float a, Vec b, Vec c) {
    asm("vmla.f32 %q0, %q1, %y2" : "+w"(c) : "w"(b), "t"(a));
    return c;
  }

  template <int Lane>
  TILEFOLD_INLINE static Vec fma_lane(Vec a, Vec b, Vec c) {
    if constexpr (Lane < 2) asm("vmla.f32 %q0, %q1, %e2[%c3]" : "+w"(c) : "w"(b), "t"(a), "i"(Lane));
    if constexpr (Lane >= 2) asm("vmla.f32 %q0, %q1, %f2[%c3]" : "+w"(c) : "w"(b), "t"(a), "i"(Lane - 2));
    return c;
  }
#endif
};

}  // namespace

#ifdef __aarch64__
KernelTable neon_table() { return make_table<Neon, Registers<5, 4>, Registers<6, 3>>("neon"); }
#else
KernelTable neon_table() { return make_table<Neon, Registers<4, 2>>("neon"); }
#endif

}  // namespace tilefold::kernels
