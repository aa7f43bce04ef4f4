// One row times an unpacked matrix. Each element is used once, so packing would cost more than it saves.
#pragma once

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {

/// y += alpha * a[p] * (row p of B), for each p below `depth`. `sums` are y's vectors on entry.
template <class S, class Lanes, int... I, class... Sums>
TILEFOLD_INLINE void add_rows(float alpha, const float* a, const float* b, Index b_stride, Index depth,
                              float* y, Lanes lanes, Indices<I...> /*vectors*/, Sums... sums) {
  for (Index p = 0; p < depth; ++p) {
    const Vec<S> factor = S::broadcast(alpha * a[p]);
    ((sums = S::fma(factor, lanes.load(b + p * b_stride + I * S::lanes()), sums)), ...);
  }
  (lanes.store(y + I * S::lanes(), sums), ...);
}

template <class S, int... I>
void gemv_by_rows(float alpha, const float* a, const float* b, Index b_stride, Index k, Index n, float* y,
                  Indices<I...> vectors) {
  // The hardware prefetcher can follow only a few rows. Sums resume from y, so blocking keeps their order.
  constexpr Index most_rows = 8;
  const Index width = Index{sizeof...(I)} * S::lanes();
  for (Index p = 0; p < k; p += most_rows) {
    const Index depth = lesser(most_rows, k - p);
    const float* rows = b + p * b_stride;
    Index j = 0;
    for (; j + width <= n; j += width) {
      add_rows<S>(alpha, a + p, rows + j, b_stride, depth, y + j, WholeVector<S>{}, vectors,
                  S::load(y + j + I * S::lanes())...);
    }
    for_each_vector<S>(n - j, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
      add_rows<S>(alpha, a + p, rows + j + i, b_stride, depth, y + j + i, lanes, Indices<0>{},
                  lanes.load(y + j + i));
    });
  }
}

/// y[I] += alpha * dot(a, column I of B), for each I.
template <class S, int... I, class... Sums>
TILEFOLD_INLINE void add_dot_products(float alpha, const float* a, const float* b, Index b_stride, Index k,
                                      float* y, Indices<I...> /*columns*/, Sums... sums) {
  for_each_vector<S>(k, [&](Index p, auto lanes) TILEFOLD_INLINE_LAMBDA {
    ((sums = S::fma(lanes.load(a + p), lanes.load(b + I * b_stride + p), sums)), ...);
  });
  ((y[I] += alpha * sum_lanes<S>(sums)), ...);
}

template <class S, int... I>
void gemv_by_columns(float alpha, const float* a, const float* b, Index b_stride, Index k, Index n, float* y,
                     Indices<I...> columns) {
  constexpr Index width = sizeof...(I);
  const Vec<S> zero = S::broadcast(0);
  Index j = 0;
  for (; j + width <= n; j += width) {
    add_dot_products<S>(alpha, a, b + j * b_stride, b_stride, k, y + j, columns,
                        (static_cast<void>(I), zero)...);
  }
  for (; j < n; ++j) add_dot_products<S>(alpha, a, b + j * b_stride, b_stride, k, y + j, Indices<0>{}, zero);
}

template <class S>
void gemv_unpacked(float alpha, const float* a, const MatrixView& b, Index k, Index n, float* y) {
  if (b.column_stride == 1) return gemv_by_rows<S>(alpha, a, b.data, b.row_stride, k, n, y, IndicesTo<4>{});
  gemv_by_columns<S>(alpha, a, b.data, b.column_stride, k, n, y, IndicesTo<8>{});
}

}  // namespace tilefold::kernels
