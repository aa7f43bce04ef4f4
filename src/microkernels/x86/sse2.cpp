#include "microkernels/isas.hpp"
#include "microkernels/templates/make_table.hpp"
#include "microkernels/templates/xsimd_vectors.hpp"
#include "microkernels/x86/partial.hpp"

namespace tilefold::kernels {
namespace {

struct Sse2 : XsimdVectors<xsimd::sse2> {
  TILEFOLD_INLINE static Vec max(Vec bound, Vec x) { return _mm_max_ps(bound, x); }
  TILEFOLD_INLINE static Vec min(Vec bound, Vec x) { return _mm_min_ps(bound, x); }
  TILEFOLD_INLINE static Vec load_first(const float* from, Index count) { return load_few(from, count); }
  TILEFOLD_INLINE static void store_first(float* to, Vec value, Index count) { store_few(to, value, count); }

  /// Left to itself, GCC adds each sum to its product, moves it back, and spills one.
  TILEFOLD_INLINE static Vec fma_in_place(__m128 a, __m128 b, __m128 sum) {
    asm("addps %1, %0" : "+x"(sum) : "x"(_mm_mul_ps(a, b)));
    return sum;
  }
};

}  // namespace

// Without a fused multiply-add, each product needs a register of its own.
KernelTable sse2_table() { return make_table<Sse2, Registers<5, 2>>("sse2"); }

}  // namespace tilefold::kernels
