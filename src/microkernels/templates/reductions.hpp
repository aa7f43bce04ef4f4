// Pooling, sums and softmax.
#pragma once

#include "microkernels/templates/maths.hpp"

namespace tilefold::kernels {

/// Reduces one window for as many neighbouring vectors of channels as there are `totals`.
template <class S, PoolOp Op, class Lanes, int... I, class... Totals>
TILEFOLD_INLINE void pool_vectors(const PoolWindows& windows, const float* x, float* y, Lanes lanes,
                                  Indices<I...> /*vectors*/, Totals... totals) {
  for (Index row = 0; row < windows.height; ++row) {
    const float* pixel = x + row * windows.row_stride;
    for (Index column = 0; column < windows.width; ++column, pixel += windows.pixel_stride) {
      if constexpr (Op == PoolOp::max) {
        ((totals = S::max(totals, lanes.load(pixel + I * S::lanes()))), ...);
      } else {
        ((totals = S::add(totals, lanes.load(pixel + I * S::lanes()))), ...);
      }
    }
  }
  if constexpr (Op == PoolOp::sum) ((totals = S::mul(totals, S::broadcast(windows.scale))), ...);
  (lanes.store(y + I * S::lanes(), totals), ...);
}

template <class S, PoolOp Op>
void pool_with(const PoolWindows windows, const Block y) {
  const Vec<S> none = S::broadcast(Op == PoolOp::max ? -infinity : 0);
  const Index group = 4 * S::lanes();
  for (Index output = 0; output < y.rows; ++output) {
    const float* from = windows.input + output * windows.step;
    float* to = y.data + output * y.row_stride;
    Index left = y.columns;
    for (; left >= group; left -= group, from += group, to += group) {
      pool_vectors<S, Op>(windows, from, to, WholeVector<S>{}, IndicesTo<4>{}, none, none, none, none);
    }
    for_each_vector<S>(left, [&](Index c, auto lanes) TILEFOLD_INLINE_LAMBDA {
      pool_vectors<S, Op>(windows, from + c, to + c, lanes, Indices<0>{},
                          S::broadcast(Op == PoolOp::max ? -infinity : 0));
    });
  }
}

template <class S>
void pool(const PoolWindows& windows, const Block& y) {
  if (windows.op == PoolOp::max) return pool_with<S, PoolOp::max>(windows, y);
  pool_with<S, PoolOp::sum>(windows, y);
}

/// Adds pairwise above a few dozen vectors, which keeps the rounding error of a long row small.
template <class S>
float sum(const float* x, Index count) {
  const Index vectors = count / S::lanes();
  if (vectors > 64) {
    const Index half = vectors / 2 * S::lanes();
    return sum<S>(x, half) + sum<S>(x + half, count - half);
  }
  float total = 0;
  if (vectors > 0) {
    Vec<S> totals = S::load(x);
    for (Index i = 1; i < vectors; ++i) totals = S::add(totals, S::load(x + i * S::lanes()));
    total = fold_lanes<S>(totals, [](float a, float b) { return a + b; });
  }
  for (Index i = vectors * S::lanes(); i < count; ++i) total += x[i];
  return total;
}

template <class S>
TILEFOLD_INLINE float largest(const float* x, Index count) {
  const auto larger = [](float a, float b) { return a > b ? a : b; };
  float result = -infinity;
  Index i = 0;
  if (count >= S::lanes()) {
    Vec<S> results = S::broadcast(result);
    for (; i + S::lanes() <= count; i += S::lanes()) results = S::max(results, S::load(x + i));
    result = fold_lanes<S>(results, larger);
  }
  for (; i < count; ++i) result = larger(result, x[i]);
  return result;
}

template <class S>
void softmax(const float* x, Index x_stride, const Block& y) {
  for (Index row = 0; row < y.rows; ++row) {
    const float* from = x + row * x_stride;
    float* to = y.data + row * y.row_stride;
    const float shift = largest<S>(from, y.columns);
    for_each_vector<S>(y.columns, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
      lanes.store(to + i, exp<S>(S::sub(lanes.load(from + i), S::broadcast(shift))));
    });
    const float scale = 1 / sum<S>(to, y.columns);
    for_each_vector<S>(y.columns, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
      lanes.store(to + i, S::mul(lanes.load(to + i), S::broadcast(scale)));
    });
  }
}

}  // namespace tilefold::kernels
