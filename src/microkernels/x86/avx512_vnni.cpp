// The integer kernel for AVX-512 VNNI.
#include <immintrin.h>

#include "microkernels/isas.hpp"
#include "microkernels/templates/integer_gemm.hpp"

namespace tilefold::kernels {
namespace {

/// `dot` is assembly because, with the intrinsic, GCC copies sums between registers.
struct Avx512Vnni {
  using Element = std::uint8_t;
  using Sum = __m512i;
  static constexpr int group = 4;
  static constexpr int rows = 1;
  static constexpr double speed = 4;

  TILEFOLD_INLINE static constexpr Index lanes() { return 16; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) { return _mm512_loadu_si512(from); }
  TILEFOLD_INLINE static Sum load_a(const Element* const* a, Index p) {
    return _mm512_set1_epi32(load_word<std::int32_t>(a[0] + p));
  }
  TILEFOLD_INLINE static Sum load_b(const std::int8_t* from) { return _mm512_loadu_si512(from); }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) {
    _mm512_storeu_si512(to, sum);
  }

  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};

}  // namespace

IntegerKernel avx512_vnni_kernel() { return make_integer_kernel<Avx512Vnni, 6, 4>(); }

}  // namespace tilefold::kernels
