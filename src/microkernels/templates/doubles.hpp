// Doubles, on the compiler's own vectors, as an ISA describes only floats.
#pragma once

#include <cstdint>

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {

template <class T, Index Lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));  // GCC ignores this on a dependent alias
};

/// As many as fill a register. Sizeless vectors have room for two.
template <class S>
struct DoubleVectors {
  static constexpr Index lanes = FixedLanes<S> ? greater(S::max_lanes / 2, 1) : 2;

  using Doubles = typename VectorOf<double, lanes>::Type;
  using Floats = typename VectorOf<float, lanes>::Type;
  using Bits = typename VectorOf<std::uint64_t, lanes>::Type;

  TILEFOLD_INLINE static Doubles load(const float* from) { return widen(from, IndicesTo<lanes>{}); }

  TILEFOLD_INLINE static void store(float* to, Doubles value) {
    const Floats floats = __builtin_convertvector(value, Floats);
    __builtin_memcpy(to, &floats, sizeof floats);
  }

 private:
  /// GCC makes one instruction of this, but several of __builtin_convertvector.
  template <int... I>
  TILEFOLD_INLINE static Doubles widen(const float* from, Indices<I...> /*lanes*/) {
    Floats floats;
    __builtin_memcpy(&floats, from, sizeof floats);
    return Doubles{floats[I]...};
  }
};

template <class S>
void run_sums(const float* x, double* totals, float* y, Index count) {
  using D = DoubleVectors<S>;
  Index i = 0;
  for (; i + D::lanes <= count; i += D::lanes) {
    typename D::Doubles sums;
    __builtin_memcpy(&sums, totals + i, sizeof sums);
    sums += D::load(x + i);
    __builtin_memcpy(totals + i, &sums, sizeof sums);
    D::store(y + i, sums);
  }
  for (; i < count; ++i) y[i] = static_cast<float>(totals[i] += x[i]);
}

}  // namespace tilefold::kernels
