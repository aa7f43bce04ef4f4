// The B-resident micro-kernel: one tile of B, held in registers while rows of A and C stream past. On
// transposed operands it is the A-resident one.
//
// A tile is `Depth` rows by `Vectors` vectors. Its register I is row I / Vectors, vector I % Vectors. A row
// of C needs `Vectors` more, and A at least one. Each row of C is loaded and stored once for `Depth`
// multiply-adds, so a deep tile saves traffic; but those depend on each other, so a wide one hides their
// latency.
#pragma once

#include "microkernels/resident.hpp"
#include "microkernels/templates/gemm_steps.hpp"

namespace tilefold::kernels {

template <class S, int Depth, int Vectors, class = IndicesTo<Depth * Vectors>, class = IndicesTo<Vectors>>
class ResidentTile;

template <class S, int Depth, int Vectors, int... I, int... V>
class ResidentTile<S, Depth, Vectors, Indices<I...>, Indices<V...>> {
 public:
  static void multiply(const ResidentProduct& product) {
    stream(product, S::load(product.b + I / Vectors * product.b_stride + I % Vectors * S::lanes())...);
  }

 private:
  /// Gives a function one vector parameter for each index of a pack.
  template <int>
  using Register = Vec<S>;

  TILEFOLD_INLINE static void stream(const ResidentProduct& product, Register<I>... tile) {
    const Index width = Vectors * S::lanes();
    const float* start = product.adds ? product.c : zeros<S>();
    const Index start_step = product.adds ? width : 0;
    float* c = product.c;
    const float* const end = product.a + product.rows * Depth;
    TILEFOLD_UNROLL_BY(1)
    for (const float* a = product.a; a != end; a += Depth, start += start_step, c += width)
      add_row(a, c, tile..., S::load(start + V * S::lanes())...);
  }

  TILEFOLD_INLINE static void add_row(const float* a, float* c, Register<I>... tile, Register<V>... sums) {
    (add_term<I / Vectors>(a, tile, nth<I % Vectors>(sums...)), ...);
    (S::store(c + V * S::lanes(), sums), ...);
  }

  /// The compiler merges the loads of A that repeat.
  template <int P>
  TILEFOLD_INLINE static void add_term(const float* a, Vec<S> b, Vec<S>& sum) {
    if constexpr (MultipliesByLane<S>) {
      static_assert(Depth % 4 == 0);
      sum = S::template fma_lane<P % 4>(S::load_quad(a + P / 4 * 4), b, sum);
    } else if constexpr (MultipliesByScalar<S>) {
      sum = S::fma_scalar(a[P], b, sum);
    } else {
      sum = accumulate<S>(S::broadcast(a[P]), b, sum);
    }
  }

  template <int N, class... Rest>
  TILEFOLD_INLINE static Vec<S>& nth(Vec<S>& first, Rest&... rest) {
    if constexpr (N == 0) {
      return first;
    } else {
      return nth<N - 1>(rest...);
    }
  }
};

/// A few rows at a time, so that both their lines of A and their lines of a micro-panel are used whole.
template <class S, int Depth>
void pack_for_resident_tile(const float* a, Index a_stride, Index rows, Index columns, float* to) {
  constexpr Index together = 8;
  for (Index first = 0; first < rows; first += together) {
    const Index end = lesser(first + together, rows);
    for (Index p = 0; p < columns; p += Depth) {
      for (Index i = first; i < end; ++i)
        TILEFOLD_MEMCPY(to + p * rows + i * Depth, a + i * a_stride + p, Depth * sizeof(float));
    }
  }
}

template <class S, int Depth, int... V>
ResidentKernel make_resident_kernel(Indices<V...> /*vectors*/) {
  return {.kr = Depth,
          .nr = Index{sizeof...(V)} * S::lanes(),
          .multiply = {&ResidentTile<S, Depth, V + 1>::multiply...},
          .pack = &pack_for_resident_tile<S, Depth>};
}

template <class S, int Depth, int Vectors>
ResidentKernel make_resident_kernel() {
  return make_resident_kernel<S, Depth>(IndicesTo<Vectors>{});
}

}  // namespace tilefold::kernels
