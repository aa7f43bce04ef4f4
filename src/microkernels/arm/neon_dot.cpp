// The integer kernels for Arm's dot product extension.
#include <arm_neon.h>

#include "microkernels/isas.hpp"
#include "microkernels/templates/integer_depthwise.hpp"

namespace tilefold::kernels {
namespace {

/// `dot` is assembly because, with the intrinsic, GCC copies sums between registers.
struct Sdot {
  using Element = std::int8_t;
  using Sum = int32x4_t;
  static constexpr int group = 4;
  static constexpr int rows = 1;
  static constexpr double speed = 4;

  TILEFOLD_INLINE static constexpr Index lanes() { return 4; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) { return vld1q_s32(from); }
  TILEFOLD_INLINE static int8x16_t load_a(const Element* const* a, Index p) {
    return vreinterpretq_s8_s32(vdupq_n_s32(load_word<std::int32_t>(a[0] + p)));
  }
  TILEFOLD_INLINE static int8x16_t load_groups(const std::uint32_t* from) {
    return vreinterpretq_s8_u32(vld1q_u32(from));
  }
  TILEFOLD_INLINE static uint32x4_t widen(const std::uint8_t* from) {
    return vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(load_word<std::uint32_t>(from))))));
  }
  TILEFOLD_INLINE static int8x16_t load_b(const std::int8_t* from) { return vld1q_s8(from); }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) { vst1q_s32(to, sum); }

  TILEFOLD_INLINE static Sum dot(Sum sum, int8x16_t a, int8x16_t b) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
  }
};

}  // namespace

void neon_dot_patch(KernelTable& table) {
  table.integer = make_integer_kernel<Sdot, 6, 4>();
  table.integer_depthwise = make_integer_depthwise<Sdot>();
}

}  // namespace tilefold::kernels
