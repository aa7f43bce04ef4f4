// The integer kernel for AVX-VNNI.
#include "microkernels/isas.hpp"
#include "microkernels/x86/avx2_dot.hpp"

namespace tilefold::kernels {
namespace {

/// `dot` is assembly because, with the intrinsic, GCC copies sums between registers.
struct Avx2Vnni : Avx2Dot {
  using Element = std::uint8_t;
  static constexpr int group = 4;
  static constexpr double speed = 4;

  TILEFOLD_INLINE static Sum load_a(const Element* const* a, Index p) {
    return _mm256_set1_epi32(load_word<std::int32_t>(a[0] + p));
  }
  TILEFOLD_INLINE static Sum load_b(const std::int8_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const Sum*>(from));
  }
  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
};

}  // namespace

IntegerKernel avx2_vnni_kernel() { return make_integer_kernel<Avx2Vnni, 6, 2>(); }

}  // namespace tilefold::kernels
