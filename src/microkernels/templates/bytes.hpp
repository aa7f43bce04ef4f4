// Kernels between floats and 8-bit values. Nothing here fuses a multiply-add, so every ISA rounds alike.
#pragma once

#include <cstdint>

#include <type_traits>

#include "microkernels/templates/epilogue.hpp"

namespace tilefold::kernels {

template <class S, class Byte>
TILEFOLD_INLINE Vec<S> load_bytes(const Byte* from, WholeVector<S> /*lanes*/) {
  return S::load_numbers(from);
}

template <class S, class Byte>
TILEFOLD_INLINE Vec<S> load_bytes(const Byte* from, PartVector<S> lanes) {
  Byte whole[S::max_lanes] = {};
  for (Index i = 0; i < lesser(lanes.count, S::max_lanes); ++i) whole[i] = from[i];
  return S::load_numbers(whole);
}

template <class S>
TILEFOLD_INLINE void store_bytes(std::uint8_t* to, Vec<S> value, WholeVector<S> /*lanes*/) {
  S::store_low_bytes(to, value);
}

template <class S>
TILEFOLD_INLINE void store_bytes(std::uint8_t* to, Vec<S> value, PartVector<S> lanes) {
  if constexpr (requires { S::store_first_low_bytes(to, value, lanes.count); }) {
    S::store_first_low_bytes(to, value, lanes.count);
  } else {
    std::uint8_t whole[S::max_lanes];
    S::store_low_bytes(whole, value);
    for (Index i = 0; i < lesser(lanes.count, S::max_lanes); ++i) to[i] = whole[i];
  }
}

/// Rounds to a whole number, which is left in the low bits: floats near 1.5 * 2^23 are one apart.
template <class S>
TILEFOLD_INLINE Vec<S> round_to_low_bits(Vec<S> x) {
  return S::add(x, S::broadcast(0x1.8p23F));
}

template <class S>
void quantize(const float* x, Index x_stride, const Quantization& quantization, const ByteBlock& block) {
  ByteBlock y = block;
  if (x_stride == y.columns && y.row_stride == y.columns) y = {y.data, 0, 1, y.rows * y.columns};
  const float scale = quantization.scale;
  const auto zero = static_cast<float>(quantization.zero_point);
  const float low = (quantization.type == DataType::int8 ? -128.0F : 0.0F) - zero;
  for (Index row = 0; row < y.rows; ++row, x += x_stride, y.data += y.row_stride) {
    for_each_vector<S>(y.columns, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
      Vec<S> level = S::div(lanes.load(x + i), S::broadcast(scale));
      level =
          S::min(S::broadcast(low + 255), S::select_le(S::broadcast(low), level, level, S::broadcast(low)));
      store_bytes<S>(y.data + i, S::add(round_to_low_bits<S>(level), S::broadcast(zero)), lanes);
    });
  }
}

template <class S, class Byte>
void dequantize_rows(const Byte* x, Index x_stride, float scale, float zero, Block y) {
  if (x_stride == y.columns && y.row_stride == y.columns) y = {y.data, 0, 1, y.rows * y.columns};
  for (Index row = 0; row < y.rows; ++row, x += x_stride, y.data += y.row_stride) {
    for_each_vector<S>(y.columns, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
      lanes.store(y.data + i,
                  S::mul(S::sub(load_bytes<S>(x + i, lanes), S::broadcast(zero)), S::broadcast(scale)));
    });
  }
}

template <class S>
void dequantize(const std::uint8_t* x, Index x_stride, const Quantization& quantization, const Block& y) {
  const auto zero = static_cast<float>(quantization.zero_point);
  if (quantization.type == DataType::uint8)
    return dequantize_rows<S>(x, x_stride, quantization.scale, zero, y);
  dequantize_rows<S>(reinterpret_cast<const std::int8_t*>(x), x_stride, quantization.scale, zero, y);
}

/// Calls `store(row, column, number, lanes)` for each vector of sums.
template <class S, class Sum, class Store>
TILEFOLD_INLINE void scale_columns(const ScaledSums& sums, const Sum* first, Index rows, Index columns,
                                   const Store& store) {
  const Index stride = sums.row_stride;
  for_each_vector<S>(columns, [&](Index column, auto lanes) TILEFOLD_INLINE_LAMBDA {
    const Vec<S> scale = S::load(sums.scales + column);
    const Vec<S> shift = S::load(sums.shifts + column);
    for (Index row = 0; row < rows; ++row) {
      const Sum* from = first + row * stride + column;
      if constexpr (std::is_same_v<Sum, float>) {
        store(row, column, S::add(S::mul(S::load(from), scale), shift), lanes);
      } else {
        store(row, column, S::add(S::mul(S::load_numbers(from), scale), shift), lanes);
      }
    }
  });
}

template <class S, class Store>
TILEFOLD_INLINE void scale_sums(const ScaledSums& sums, Index rows, Index columns, const Store& store) {
  if (sums.integers != nullptr) return scale_columns<S>(sums, sums.integers, rows, columns, store);
  scale_columns<S>(sums, sums.floats, rows, columns, store);
}

template <class S>
void requantize(const ScaledSums& sums, float low, float high, float zero_point, const ByteBlock& block) {
  const ByteBlock y = block;
  scale_sums<S>(
      sums, y.rows, y.columns, [&](Index row, Index column, Vec<S> x, auto lanes) TILEFOLD_INLINE_LAMBDA {
        const Vec<S> level = round_to_low_bits<S>(S::min(S::broadcast(high), S::max(S::broadcast(low), x)));
        store_bytes<S>(y.data + row * y.row_stride + column, S::add(level, S::broadcast(zero_point)), lanes);
      });
}

template <class S>
void rescale(const ScaledSums& sums, const Epilogue& given, const Block& block) {
  const Epilogue epilogue = given;
  const Block y = block;
  scale_sums<S>(sums, y.rows, y.columns,
                [&](Index row, Index column, Vec<S> x, auto lanes) TILEFOLD_INLINE_LAMBDA {
                  store_pixels<S>(epilogue, row, column, 1, y.data, y.row_stride, lanes, Indices<0>{}, x);
                });
  activate_outputs<S>(epilogue.activation, 0, y);
}

template <class S, class Byte>
void max_pool_rows(const PoolWindows windows, const Byte* x, ByteBlock y) {
  for (Index row = 0; row < y.rows; ++row, x += windows.step, y.data += y.row_stride) {
    for_each_vector<S>(y.columns, [&](Index channel, auto lanes) TILEFOLD_INLINE_LAMBDA {
      Vec<S> most = S::broadcast(-128);
      for (Index i = 0; i < windows.height; ++i) {
        for (Index j = 0; j < windows.width; ++j) {
          most = S::max(
              most, load_bytes<S>(x + i * windows.row_stride + j * windows.pixel_stride + channel, lanes));
        }
      }
      store_bytes<S>(y.data + channel, round_to_low_bits<S>(most), lanes);
    });
  }
}

template <class S>
void max_pool_bytes(const PoolWindows& windows, const std::uint8_t* x, DataType type, const ByteBlock& y) {
  if (type == DataType::uint8) return max_pool_rows<S>(windows, x, y);
  max_pool_rows<S>(windows, reinterpret_cast<const std::int8_t*>(x), y);
}

template <class S>
void widen_range(const float* x, Index count, float* range) {
  // Lanes past the end read as zero, which the caller's range includes.
  Vec<S> low = S::broadcast(range[0]);
  Vec<S> high = S::broadcast(range[1]);
  Vec<S> zero_or_nan = S::broadcast(0);
  for_each_vector<S>(count, [&](Index i, auto lanes) TILEFOLD_INLINE_LAMBDA {
    const Vec<S> number = lanes.load(x + i);
    low = S::min(number, low);
    high = S::max(number, high);
    zero_or_nan = S::add(zero_or_nan, S::sub(number, number));
  });
  const float flaw = fold_lanes<S>(zero_or_nan, [](auto a, auto b) { return a + b; });
  range[0] = flaw + fold_lanes<S>(low, [](auto a, auto b) { return a < b ? a : b; });
  range[1] = flaw + fold_lanes<S>(high, [](auto a, auto b) { return a > b ? a : b; });
}

/// S may have `look_up_bytes(table, x, y)`, which takes 16.
template <class S>
void look_up(const std::uint8_t* table, const std::uint8_t* x, Index x_stride, const ByteBlock& block) {
  ByteBlock y = block;
  if (x_stride == y.columns && y.row_stride == y.columns) y = {y.data, 0, 1, y.rows * y.columns};
  for (Index row = 0; row < y.rows; ++row, x += x_stride, y.data += y.row_stride) {
    Index i = 0;
    if constexpr (requires { S::look_up_bytes(table, x, y.data); }) {
      for (; i + 16 <= y.columns; i += 16) S::look_up_bytes(table, x + i, y.data + i);
    }
    for (; i < y.columns; ++i) y.data[i] = table[x[i]];
  }
}

template <class S>
ByteKernels make_byte_kernels() {
  return {&quantize<S>, &dequantize<S>, &requantize<S>, &rescale<S>, &max_pool_bytes<S>, &widen_range<S>};
}

}  // namespace tilefold::kernels
