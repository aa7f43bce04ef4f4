// The integer kernels for AVX-512 VNNI.
#include "microkernels/x86/avx512_vectors.hpp"  // first, as it silences the intrinsics

#include "microkernels/isas.hpp"
#include "microkernels/templates/block_dots.hpp"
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

struct Avx512BlockDot {
  using Floats = Avx512;
  using Sum = __m512i;

  TILEFOLD_INLINE static Sum broadcast(std::int32_t word) { return _mm512_set1_epi32(word); }
  TILEFOLD_INLINE static Sum load(const std::byte* from) { return _mm512_loadu_si512(from); }
  TILEFOLD_INLINE static Sum low_halves(Sum bytes) { return bytes & broadcast(0x0f0f0f0f); }
  TILEFOLD_INLINE static Sum high_halves(Sum bytes) { return low_halves(_mm512_srli_epi32(bytes, 4)); }
  TILEFOLD_INLINE static Sum load_zero_points(const std::byte* from) {
    return Avx512Vnni::widen(reinterpret_cast<const std::uint8_t*>(from));
  }
  TILEFOLD_INLINE static Sum multiply(Sum a, Sum b) { return _mm512_mullo_epi32(a, b); }
  TILEFOLD_INLINE static Sum dot(Sum sum, Sum levels, Sum a) { return Avx512Vnni::dot(sum, levels, a); }
  TILEFOLD_INLINE static __m512 to_floats(Sum sum) { return _mm512_cvtepi32_ps(sum); }

  TILEFOLD_INLINE static QuantizedGroup quantize(const float* x, std::int8_t* to, Index stride) {
    const __m512 first = _mm512_loadu_ps(x);
    const __m512 second = _mm512_loadu_ps(x + 16);
    const auto magnitude = [](__m512 v)
                               TILEFOLD_INLINE_LAMBDA { return _mm512_castps_si512(_mm512_abs_ps(v)); };
    const float peak = __builtin_bit_cast(float, _mm512_reduce_max_epi32(_mm512_max_epi32(
                                                     _mm512_max_epi32(magnitude(first), magnitude(second)),
                                                     broadcast(__builtin_bit_cast(int, least_group_peak)))));
    const __m512 inverse = _mm512_set1_ps(127 / peak);
    const Sum low = _mm512_cvtps_epi32(first * inverse);
    const Sum high = _mm512_cvtps_epi32(second * inverse);
    const __m128i bytes[] = {_mm512_cvtepi32_epi8(low), _mm512_cvtepi32_epi8(high)};
    for (int i = 0; i < 4; ++i) {
      const long long w = bytes[i / 2][i % 2];
      __builtin_memcpy(to + i * stride, &w, 8);
    }
    return {peak * (1 / 127.0F) + peak * 0,
            static_cast<std::int16_t>(_mm512_reduce_add_epi32(_mm512_add_epi32(low, high)))};
  }
};

}  // namespace

void avx512_vnni_patch(KernelTable& table) {
  table.integer = make_integer_kernel<Avx512Vnni, 6, 4>();
  table.saturating = {};
  table.integer_depthwise = make_integer_depthwise<Avx512Vnni>();
  table.block_dots = make_block_dots<Avx512BlockDot, 8>();
}

}  // namespace tilefold::kernels
