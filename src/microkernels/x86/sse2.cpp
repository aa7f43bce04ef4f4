#include "microkernels/isas.hpp"
#include "microkernels/templates/make_table.hpp"
#include "microkernels/x86/sse2_vectors.hpp"

namespace tilefold::kernels {
namespace {

/// Pairs of 16-bit products.
struct Sse2Dot {
  using Element = std::int16_t;
  using Sum = __m128i;
  static constexpr int group = 2;
  static constexpr int rows = 1;
  static constexpr double speed = 2;

  TILEFOLD_INLINE static constexpr Index lanes() { return 4; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) {
    return _mm_loadu_si128(reinterpret_cast<const Sum*>(from));
  }
  TILEFOLD_INLINE static Sum load_a(const Element* const* a, Index p) {
    return _mm_set1_epi32(load_word<std::int32_t>(a[0] + p));
  }
  TILEFOLD_INLINE static Sum load_b(const std::int8_t* from) {
    const __m128i bytes = _mm_loadu_si64(from);
    return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
  }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) {
    _mm_storeu_si128(reinterpret_cast<Sum*>(to), sum);
  }

  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) {
    TILEFOLD_ASM("paddd %1, %0" : "+x"(sum) : "x"(_mm_madd_epi16(a, b)));
    return sum;
  }
};

}  // namespace

// Without a fused multiply-add, each product needs a register of its own.
KernelTable sse2_table() { return make_table<Sse2, Registers<5, 2>>(make_integer_kernel<Sse2Dot, 5, 2>()); }

}  // namespace tilefold::kernels
