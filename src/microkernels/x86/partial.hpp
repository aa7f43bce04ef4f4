// Loads and stores of up to three floats. AVX's masked stores are microcoded on AMD, so these go piece by
// piece.
#pragma once

#include <emmintrin.h>

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {

TILEFOLD_INLINE __m128 load_few(const float* from, Index count) {
  if ((count & 2) == 0) return (count & 1) != 0 ? _mm_load_ss(from) : _mm_setzero_ps();
  const __m128 two = _mm_castsi128_ps(_mm_loadu_si64(from));
  return (count & 1) != 0 ? _mm_movelh_ps(two, _mm_load_ss(from + 2)) : two;
}

TILEFOLD_INLINE void store_few(float* to, __m128 value, Index count) {
  if ((count & 2) != 0) {
    _mm_storeu_si64(to, _mm_castps_si128(value));
    value = _mm_movehl_ps(value, value);
    to += 2;
  }
  if ((count & 1) != 0) _mm_store_ss(to, value);
}

}  // namespace tilefold::kernels
