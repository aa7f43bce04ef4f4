// The integer kernel for Arm's 8-bit matrix extension.
#include <arm_neon.h>

#include "microkernels/isas.hpp"
#include "microkernels/templates/integer_gemm.hpp"

namespace tilefold::kernels {
namespace {

/// A vector of sums is two rows by two columns.
struct Smmla {
  using Element = std::int8_t;
  using Sum = int32x4_t;
  static constexpr int group = 8;
  static constexpr int rows = 2;
  static constexpr double speed = 16;

  TILEFOLD_INLINE static constexpr Index lanes() { return 2; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) {
    return vcombine_s32(vld1_s32(from), vld1_s32(from));
  }
  TILEFOLD_INLINE static int8x16_t load_a(const Element* const* a, Index p) {
    return vcombine_s8(vld1_s8(a[0] + p), vld1_s8(a[1] + p));
  }
  TILEFOLD_INLINE static int8x16_t load_b(const std::int8_t* from) { return vld1q_s8(from); }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index stride, Sum sum) {
    vst1_s32(to, vget_low_s32(sum));
    vst1_s32(to + stride, vget_high_s32(sum));
  }

  TILEFOLD_INLINE static Sum dot(Sum sum, int8x16_t a, int8x16_t b) {
    asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
  }
};

}  // namespace

void neon_i8mm_patch(KernelTable& table) { table.integer = make_integer_kernel<Smmla, 4, 6>(); }

}  // namespace tilefold::kernels
