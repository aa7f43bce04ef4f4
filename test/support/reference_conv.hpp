// Convolution by its definition, in double precision: the oracle for tests and for measures of error.
#pragma once

#include <vector>

#include <tilefold/types.hpp>

namespace tilefold::test {

struct OutputPosition {
  Index image = 0;
  Index y = 0;
  Index x = 0;
  Index channel = 0;
};

inline double reference_sum(const ConvShape& shape, const float* input, const float* weights,
                            OutputPosition at) {
  const Index inputs = shape.group_inputs();
  const Index first_channel = at.channel / shape.group_outputs() * inputs;
  double sum = 0;
  for (Index tap = 0; tap < shape.taps(); ++tap) {
    const Index y = at.y * shape.y.stride + tap / shape.x.size * shape.y.dilation - shape.y.pad_begin;
    const Index x = at.x * shape.x.stride + tap % shape.x.size * shape.x.dilation - shape.x.pad_begin;
    if (y < 0 || y >= shape.height || x < 0 || x >= shape.width) continue;
    const float* pixel = input + ((at.image * shape.height + y) * shape.width + x) * shape.in_channels;
    const float* filter = weights + at.channel * inputs * shape.taps() + tap;
    for (Index c = 0; c < inputs; ++c) sum += double{pixel[first_channel + c]} * filter[c * shape.taps()];
  }
  return sum;
}

/// The input and the result are dense NHWC; the weights are in ONNX's order.
inline std::vector<double> reference_conv(const ConvShape& shape, const float* input, const float* weights) {
  std::vector<double> sums;
  for (Index image = 0; image < shape.batch; ++image) {
    for (Index y = 0; y < shape.out_height(); ++y) {
      for (Index x = 0; x < shape.out_width(); ++x) {
        for (Index channel = 0; channel < shape.out_channels; ++channel) {
          sums.push_back(reference_sum(shape, input, weights, {image, y, x, channel}));
        }
      }
    }
  }
  return sums;
}

}  // namespace tilefold::test
