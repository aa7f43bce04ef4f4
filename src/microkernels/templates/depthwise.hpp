// Depthwise convolution, vectorised across channels. A strip of neighbouring outputs is summed at once.
#pragma once

#include "microkernels/templates/epilogue.hpp"

namespace tilefold::kernels {

/// For the usual filters: each input is loaded once and serves every output of the strip that it touches.
/// Padding may reach `Taps / 2` columns into either end of a strip.
template <class S, int Taps, int Stride, int Width>
struct DepthwiseStrips {
  static constexpr int span = (Width - 1) * Stride + Taps;

  static void run(const DepthwiseRow& shared_row) {
    const DepthwiseRow row = shared_row;  // a copy that the stores cannot alias
    // A last strip or vector that would stick out steps back, and computes some outputs again.
    for (Index next_pixel = 0; next_pixel < row.count; next_pixel += Width) {
      const Index pixel = lesser(next_pixel, row.count - Width);
      for (Index next_channel = 0; next_channel < row.channels; next_channel += S::lanes()) {
        start(row, pixel, lesser(next_channel, row.channels - S::lanes()), IndicesTo<Width>{});
      }
    }
  }

 private:
  template <int... I>
  TILEFOLD_INLINE static void start(const DepthwiseRow& row, Index pixel, Index channel,
                                    Indices<I...> outputs) {
    const Vec<S> bias = load_bias<S>(row.epilogue, channel, WholeVector<S>{});
    strip(row, pixel, channel, IndicesTo<span>{}, outputs, (void(I), bias)...);
  }

  template <int... Column, class Outputs, class... Sums>
  TILEFOLD_INLINE static void strip(const DepthwiseRow& row, Index pixel, Index channel,
                                    Indices<Column...> /*inputs*/, Outputs outputs, Sums... sums) {
    const Index left = row.first_column + pixel * Stride;
    Index start = left * row.pixel_stride + channel;
    const float* weights = row.weights + channel;
#pragma GCC unroll 1
    for (Index r = 0; r < row.rows; ++r, start += row.row_stride, weights += Taps * row.channels) {
      Index offset = start;
      ((add_column<Column>(load<Column>(row, left, offset), weights, row.channels, outputs, sums...),
        offset += row.pixel_stride),
       ...);
    }
    store_pixels<S>(row.epilogue, pixel, channel, Width, row.output, row.output_stride, WholeVector<S>{},
                    outputs, sums...);
  }

  template <int Column>
  TILEFOLD_INLINE static Vec<S> load(const DepthwiseRow& row, Index left, Index offset) {
    const bool padding = (Column < Taps / 2 && left < -Column) ||
                         (Column >= span - Taps / 2 && left + Column >= row.input_width);
    return S::load(padding ? zero_row : row.input + offset);
  }

  template <int Column, int... I, class... Sums>
  TILEFOLD_INLINE static void add_column(Vec<S> input, const float* weights, Index channels,
                                         Indices<I...> /*outputs*/, Sums&... sums) {
    (add_tap<Column - I * Stride>(input, weights, channels, sums), ...);
  }

  template <int Tap>
  TILEFOLD_INLINE static void add_tap(Vec<S> input, const float* weights, Index channels, Vec<S>& sum) {
    if constexpr (Tap >= 0 && Tap < Taps) sum = S::fma(input, S::load(weights + Tap * channels), sum);
  }
};

/// Any filter, stride, dilation and padding, summed in the same order as `DepthwiseStrips`.
template <class S, class Lanes, int... I, class... Sums>
TILEFOLD_INLINE void general_strip(const DepthwiseRow& row, Index pixel, Index channel, Lanes lanes,
                                   Indices<I...> outputs, Sums... sums) {
  const float* weights = row.weights + channel;
  for (Index r = 0; r < row.rows; ++r) {
    const auto input = [&](Index column) {
      const bool padding = column < 0 || column >= row.input_width;
      return padding ? zero_row : row.input + r * row.row_stride + column * row.pixel_stride + channel;
    };
    for (Index tap = 0; tap < row.taps; ++tap, weights += row.channels) {
      const Index column = row.first_column + pixel * row.stride + tap * row.dilation;
      const Vec<S> weight = lanes.load(weights);
      ((sums = S::fma(lanes.load(input(column + I * row.stride)), weight, sums)), ...);
    }
  }
  store_pixels<S>(row.epilogue, pixel, channel, row.count - pixel, row.output, row.output_stride, lanes,
                  outputs, sums...);
}

template <class S>
void general_depthwise(const DepthwiseRow& row) {
  for (Index pixel = 0; pixel < row.count; pixel += 4) {
    for_each_vector<S>(row.channels, [&](Index channel, auto lanes) TILEFOLD_INLINE_LAMBDA {
      const Vec<S> bias = load_bias<S>(row.epilogue, channel, lanes);
      general_strip<S>(row, pixel, channel, lanes, IndicesTo<4>{}, bias, bias, bias, bias);
    });
  }
}

/// Returns false, having done nothing, unless the row suits this filter's strips.
template <class S, int Taps, int Stride>
bool depthwise_in_strips(const DepthwiseRow& row) {
  const Index end_column = row.first_column + (row.count - 1) * Stride + Taps;
  const bool padding_fits = -row.first_column <= Taps / 2 && end_column - row.input_width <= Taps / 2;
  if (row.taps != Taps || row.stride != Stride || row.dilation != 1 || !padding_fits) return false;
  if (row.count < 4 || row.channels < S::lanes()) return false;

  const Index strips = (row.count + 7) / 8;
  switch ((row.count + strips - 1) / strips) {
    case 4: DepthwiseStrips<S, Taps, Stride, 4>::run(row); break;
    case 5: DepthwiseStrips<S, Taps, Stride, 5>::run(row); break;
    case 6: DepthwiseStrips<S, Taps, Stride, 6>::run(row); break;
    case 7: DepthwiseStrips<S, Taps, Stride, 7>::run(row); break;
    default: DepthwiseStrips<S, Taps, Stride, 8>::run(row); break;
  }
  return true;
}

template <class S>
void depthwise(const DepthwiseRow& row) {
  bool done = false;
  // Scalar code gains too little from strips to be worth their size.
  if constexpr (S::max_lanes > 1) {
    done = depthwise_in_strips<S, 3, 1>(row) || depthwise_in_strips<S, 3, 2>(row) ||
           depthwise_in_strips<S, 5, 1>(row) || depthwise_in_strips<S, 5, 2>(row) ||
           depthwise_in_strips<S, 7, 1>(row);
  }
  if (!done) general_depthwise<S>(row);
  activate_outputs<S>(row.epilogue.activation, 0, {row.output, row.output_stride, row.count, row.channels});
}

}  // namespace tilefold::kernels
