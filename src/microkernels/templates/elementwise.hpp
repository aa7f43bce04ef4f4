// Kernels that compute each element of a block from the same element of their operands.
#pragma once

#include "microkernels/templates/maths.hpp"

namespace tilefold::kernels {

/// y = function(x)
template <class S, class Function>
void map(const float* x, Index x_stride, Block y, const Function function) {
  if (x_stride == y.columns && y.row_stride == y.columns) y = {y.data, 0, 1, y.rows * y.columns};
  for (Index row = 0; row < y.rows; ++row, x += x_stride, y.data += y.row_stride) {
    for_each_vector<S>(y.columns, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
      lanes.store(y.data + i, function(lanes.load(x + i)));
    });
  }
}

template <class S, bool Repeats, class Lanes>
TILEFOLD_INLINE Vec<S> operand(const float* row, Index column, Lanes lanes) {
  return Repeats ? S::broadcast(*row) : lanes.load(row + column);
}

template <class S, bool ARepeats, bool BRepeats, class Function>
void zip_rows(MatrixView a, MatrixView b, Block y, const Function function) {
  for (Index row = 0; row < y.rows; ++row) {
    for_each_vector<S>(y.columns, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
      lanes.store(y.data + i,
                  function(operand<S, ARepeats>(a.data, i, lanes), operand<S, BRepeats>(b.data, i, lanes)));
    });
    a.data += a.row_stride;
    b.data += b.row_stride;
    y.data += y.row_stride;
  }
}

/// y = function(a, b)
template <class S, class Function>
void zip(const MatrixView& a, const MatrixView& b, const Block& y, const Function function) {
  if (a.column_stride != 0 && b.column_stride != 0) return zip_rows<S, false, false>(a, b, y, function);
  if (a.column_stride != 0) return zip_rows<S, false, true>(a, b, y, function);
  if (b.column_stride != 0) return zip_rows<S, true, false>(a, b, y, function);
  zip_rows<S, true, true>(a, b, y, function);
}

template <class S>
void binary(BinaryOp op, const MatrixView& a, const MatrixView& b, const Block& y) {
  using V = Vec<S>;
  const auto apply = [&](auto function) { zip<S>(a, b, y, function); };
  switch (op) {
    case BinaryOp::add: return apply([](V u, V v) TILEFOLD_INLINE_LAMBDA { return S::add(u, v); });
    case BinaryOp::subtract: return apply([](V u, V v) TILEFOLD_INLINE_LAMBDA { return S::sub(u, v); });
    case BinaryOp::multiply: return apply([](V u, V v) TILEFOLD_INLINE_LAMBDA { return S::mul(u, v); });
    case BinaryOp::divide: return apply([](V u, V v) TILEFOLD_INLINE_LAMBDA { return S::div(u, v); });
    case BinaryOp::max:
      return apply([](V u, V v) TILEFOLD_INLINE_LAMBDA { return S::select_le(u, u, S::max(u, v), u); });
    case BinaryOp::min:
      return apply([](V u, V v) TILEFOLD_INLINE_LAMBDA { return S::select_le(u, u, S::min(u, v), u); });
    case BinaryOp::prelu:
      return apply([](V u, V slope) TILEFOLD_INLINE_LAMBDA { return by_sign<S>(u, S::mul(u, slope), u); });
  }
}

template <class S>
[[gnu::noinline]] void activate(const Activation& activation, const float* x, Index x_stride,
                                const Block& y) {
  using V = Vec<S>;
  using enum Activation::Kind;
  const auto apply = [&](auto function) { map<S>(x, x_stride, y, function); };
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case identity: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return v; });
    case clamp: return apply([=](V v) TILEFOLD_INLINE_LAMBDA { return kernels::clamp<S>(v, alpha, beta); });
    case leaky_relu: return binary<S>(BinaryOp::prelu, {x, x_stride, 1}, {&alpha, 0, 0}, y);
    case prelu: return binary<S>(BinaryOp::prelu, {x, x_stride, 1}, {activation.slopes, 0, 1}, y);
    case sigmoid:
      return apply([](V v) TILEFOLD_INLINE_LAMBDA { return scaled_sigmoid<S>(S::broadcast(1), v); });
    case silu: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return scaled_sigmoid<S>(v, v); });
    case hard_sigmoid:
      return apply([=](V v) TILEFOLD_INLINE_LAMBDA { return kernels::hard_sigmoid<S>(v, alpha, beta); });
    case hard_swish:
      return apply(
          [=](V v) TILEFOLD_INLINE_LAMBDA { return S::mul(v, kernels::hard_sigmoid<S>(v, alpha, beta)); });
    case gelu: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return S::mul(v, normal_cdf<S>(v)); });
    case gelu_tanh: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return kernels::gelu_tanh<S>(v); });
    case tanh: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return kernels::tanh<S>(v); });
    case exp: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return kernels::exp<S>(v); });
    case erf: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return kernels::erf<S>(v); });
    case sqrt: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return S::sqrt(v); });
    case abs: return apply([](V v) TILEFOLD_INLINE_LAMBDA { return S::abs(v); });
  }
}

template <class S>
void blend(const float* const* rows, const float* weights, Index row_count, float* y, Index count) {
  for_each_vector<S>(count, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
    Vec<S> sum = S::broadcast(0);
    for (Index row = 0; row < row_count; ++row) {
      sum = S::fma(S::broadcast(weights[row]), lanes.load(rows[row] + i), sum);
    }
    lanes.store(y + i, sum);
  });
}

}  // namespace tilefold::kernels
