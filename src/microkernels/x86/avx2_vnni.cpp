// The integer kernels for AVX-VNNI.
#include "microkernels/isas.hpp"
#include "microkernels/templates/integer_depthwise.hpp"
#include "microkernels/x86/avx2_dot.hpp"

namespace tilefold::kernels {
namespace {

/// `dot` is assembly because, with the intrinsic, GCC copies sums between registers.
struct Avx2Vnni : Avx2Bytes {
  static constexpr double speed = 4;
  static constexpr bool saturates = false;

  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
};

}  // namespace

void avx2_vnni_patch(KernelTable& table) {
  table.integer = make_integer_kernel<Avx2Vnni, 6, 2>();
  table.saturating = {};
  table.integer_depthwise = make_integer_depthwise<Avx2Vnni>();
}

}  // namespace tilefold::kernels
