// The integer kernel for AVX-VNNI.
#include <immintrin.h>

#include "microkernels/isas.hpp"
#include "microkernels/templates/integer_gemm.hpp"

namespace tilefold::kernels {
namespace {

/// `dot` is assembly because, with the intrinsic, GCC copies sums between registers.
struct Avx2Vnni {
  using Element = std::uint8_t;
  using Sum = __m256i;
  static constexpr int group = 4;
  static constexpr int rows = 1;
  static constexpr double speed = 4;

  TILEFOLD_INLINE static constexpr Index lanes() { return 8; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const Sum*>(from));
  }
  TILEFOLD_INLINE static Sum load_a(const Element* const* a, Index p) {
    return _mm256_set1_epi32(load_word<std::int32_t>(a[0] + p));
  }
  TILEFOLD_INLINE static Sum load_b(const std::int8_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const Sum*>(from));
  }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) {
    _mm256_storeu_si256(reinterpret_cast<Sum*>(to), sum);
  }

  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
};

}  // namespace

IntegerKernel avx2_vnni_kernel() { return make_integer_kernel<Avx2Vnni, 6, 2>(); }

}  // namespace tilefold::kernels
