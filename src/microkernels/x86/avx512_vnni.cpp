// The integer kernels for AVX-512 VNNI.
#include "microkernels/isas.hpp"
#include "microkernels/templates/integer_depthwise.hpp"
#include "microkernels/x86/avx512_dot.hpp"

namespace tilefold::kernels {
namespace {

/// `dot` is assembly because, with the intrinsic, GCC copies sums between registers.
struct Avx512Vnni : Avx512Sums<std::uint8_t> {
  static constexpr double speed = 4;

  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};

}  // namespace

void avx512_vnni_patch(KernelTable& table) {
  table.integer = make_integer_kernel<Avx512Vnni, 6, 4>();
  table.saturating = {};
  table.integer_depthwise = make_integer_depthwise<Avx512Vnni>();
}

}  // namespace tilefold::kernels
