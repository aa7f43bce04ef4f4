#include <arm_neon.h>

#include "microkernels/isas.hpp"
#include "microkernels/templates/make_table.hpp"
#include "microkernels/templates/xsimd_vectors.hpp"

namespace tilefold::kernels {
namespace {

struct Neon : XsimdVectors<xsimd::neon64> {
  TILEFOLD_INLINE static Vec max(Vec bound, Vec x) { return vmaxq_f32(bound, x); }
  TILEFOLD_INLINE static Vec min(Vec bound, Vec x) { return vminq_f32(bound, x); }
  // xsimd 8.1 refines estimates for these, which misses the nearest float and gives NaN for sqrt(infinity).
  TILEFOLD_INLINE static Vec div(Vec a, Vec b) { return vdivq_f32(a, b); }
  TILEFOLD_INLINE static Vec sqrt(Vec x) { return vsqrtq_f32(x); }

  template <int Lane>
  TILEFOLD_INLINE static Vec fma_lane(Vec a, Vec b, Vec c) {
    const float32x4_t factors = a;
    const float32x4_t terms = b;
    const float32x4_t sums = c;
    return vfmaq_laneq_f32(sums, terms, factors, Lane);
  }

  TILEFOLD_INLINE static Vec load_first(const float* from, Index count) {
    return float32x4_t{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
  }

  TILEFOLD_INLINE static void store_first(float* to, float32x4_t value, Index count) {
    to[0] = value[0];
    if (count > 1) to[1] = value[1];
    if (count > 2) to[2] = value[2];
  }
};

}  // namespace

KernelTable neon_table() { return make_table<Neon, Registers<5, 4>, Registers<6, 3>>("neon"); }

}  // namespace tilefold::kernels
