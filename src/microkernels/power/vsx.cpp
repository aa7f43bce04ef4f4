// VSX, from POWER8 on.
#include "microkernels/isas.hpp"
#include "microkernels/power/vsx_vectors.hpp"
#include "microkernels/templates/make_table.hpp"

namespace tilefold::kernels {
namespace {

/// `vmsummbm` can use only the 32 AltiVec registers, half of VSX's 64.
struct VsxDot {
  using Element = std::uint8_t;
  using Sum = __vector int;
  static constexpr int group = 4;
  static constexpr int rows = 1;
  static constexpr double speed = 4;

  TILEFOLD_INLINE static constexpr Index lanes() { return 4; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) { return vec_xl(0, from); }
  TILEFOLD_INLINE static __vector unsigned char load_a(const Element* const* a, Index p) {
    return TILEFOLD_BIT_CAST(__vector unsigned char, vec_splats(load_word<std::int32_t>(a[0] + p)));
  }
  TILEFOLD_INLINE static __vector signed char load_b(const std::int8_t* from) { return vec_xl(0, from); }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) { vec_xst(sum, 0, to); }

  TILEFOLD_INLINE static Sum dot(Sum sum, __vector unsigned char a, __vector signed char b) {
    TILEFOLD_ASM("vmsummbm %0, %1, %2, %0" : "+v"(sum) : "v"(b), "v"(a));
    return sum;
  }
};

}  // namespace

KernelTable vsx_table() { return make_table<Vsx, Registers<4, 4>>(make_integer_kernel<VsxDot, 4, 4>()); }

}  // namespace tilefold::kernels
