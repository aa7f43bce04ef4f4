// Grouped convolution whose groups fit in one vector, and so would leave a GEMM tile mostly empty.
// A vector spans several groups, and each input channel in turn is broadcast to its group's lanes.
#pragma once

#include "microkernels/templates/epilogue.hpp"

namespace tilefold::kernels {

template <class S, class Lanes, int... I, class... Sums>
TILEFOLD_INLINE void grouped_strip(const DepthwiseRow& row, Index group_size, Index pixel, Index channel,
                                   Lanes lanes, Indices<I...> outputs, Sums... sums) {
  const float* weights = row.weights + channel;
  const auto add_tap = [&](auto... inputs) TILEFOLD_INLINE_LAMBDA {
    for (Index member = 0; member < group_size; ++member, weights += row.channels) {
      const Vec<S> weight = lanes.load(weights);
      ((sums = accumulate<S>(S::spread(inputs, group_size, member), weight, sums)), ...);
    }
  };
  const Index step = row.stride * row.pixel_stride;
  for (Index r = 0; r < row.rows; ++r) {
    for (Index tap = 0; tap < row.taps; ++tap) {
      const Index column = row.first_column + pixel * row.stride + tap * row.dilation;
      const Index offset = r * row.row_stride + column * row.pixel_stride + channel;
      if (column >= 0 && column + (Index{sizeof...(I)} - 1) * row.stride < row.input_width) {
        add_tap(lanes.load(row.input + offset + I * step)...);
      } else {
        const auto inside = [&](Index x) { return x >= 0 && x < row.input_width; };
        add_tap(lanes.load(inside(column + I * row.stride) ? row.input + (offset + I * step) : zero_row)...);
      }
    }
  }
  store_pixels<S>(row.epilogue, pixel, channel, row.count - pixel, row.output, row.output_stride, lanes,
                  outputs, sums...);
}

template <class S, int... I>
void grouped_strips(const DepthwiseRow row, Index group_size, Indices<I...> outputs) {
  for (Index pixel = 0; pixel < row.count; pixel += Index{sizeof...(I)}) {
    for_each_vector<S>(row.channels, [&](Index channel, auto lanes) TILEFOLD_INLINE_LAMBDA {
      const Vec<S> bias = load_bias<S>(row.epilogue, channel, lanes);
      grouped_strip<S>(row, group_size, pixel, channel, lanes, outputs, (void(I), bias)...);
    });
  }
}

/// Needs S::spread(x, size, member): broadcasts lane `member` within each group of `size` = 2^n lanes.
template <class S>
void grouped(const DepthwiseRow& row, Index group_size) {
  grouped_strips<S>(row, group_size, IndicesTo<8>{});
  activate_outputs<S>(row.epilogue.activation, 0, {row.output, row.output_stride, row.count, row.channels});
}

}  // namespace tilefold::kernels
