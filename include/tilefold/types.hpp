// The vocabulary that the public API shares with every layer of the library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tilefold {

/// A size, position or stride, counted in elements.
using Index = std::ptrdiff_t;
using Shape = std::vector<Index>;

/// Element types, numbered as ONNX numbers them.
enum class DataType : std::uint8_t {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
};

/// How bytes stand for numbers: (byte - zero_point) * scale.
struct Quantization {
  DataType type = DataType::uint8;  ///< or int8
  float scale = 1;
  std::int32_t zero_point = 0;

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

/// A function applied to each element.
struct Activation {
  enum class Kind : std::uint8_t {
    identity,
    clamp,       ///< min(max(x, alpha), beta); ReLU is {clamp, 0, infinity}
    leaky_relu,  ///< x < 0 ? alpha * x : x
    prelu,       ///< x < 0 ? slopes[channel] * x : x
    sigmoid,
    silu,          ///< x * sigmoid(x)
    hard_sigmoid,  ///< alpha * x + beta, clamped to 0..1
    hard_swish,    ///< x * hard_sigmoid(x); ONNX's has alpha = 1/6 and beta = 1/2
    gelu,
    gelu_tanh,
    tanh,
    exp,
    erf,
    sqrt,
    abs,
  };

  Kind kind = Kind::identity;
  float alpha = 0;
  float beta = 0;
  const float* slopes = nullptr;  ///< prelu only: one per channel, borrowed
};

/// How a filter slides along one axis of an image.
struct Window {
  Index size = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_begin = 0;
  Index pad_end = 0;

  /// Input positions from the first tap to the last.
  [[nodiscard]] constexpr Index span() const { return (size - 1) * dilation + 1; }

  [[nodiscard]] constexpr Index output_size(Index input_size) const {
    const Index slack = input_size + pad_begin + pad_end - span();
    return slack < 0 ? 0 : slack / stride + 1;
  }
};

/// A two-dimensional convolution. Its weights are [out_channels][in_channels / groups][y.size][x.size].
struct ConvShape {
  Index batch = 1;
  Index height = 1;  ///< of the input
  Index width = 1;
  Index in_channels = 1;
  Index out_channels = 1;
  Index groups = 1;
  Window y{};
  Window x{};

  [[nodiscard]] constexpr Index out_height() const { return y.output_size(height); }
  [[nodiscard]] constexpr Index out_width() const { return x.output_size(width); }
  [[nodiscard]] constexpr Index out_pixels() const { return batch * out_height() * out_width(); }
  [[nodiscard]] constexpr Index taps() const { return y.size * x.size; }
  [[nodiscard]] constexpr Index group_inputs() const { return in_channels / groups; }
  [[nodiscard]] constexpr Index group_outputs() const { return out_channels / groups; }
  [[nodiscard]] constexpr Index weight_count() const { return out_channels * group_inputs() * taps(); }

  /// Operations by the definition, whichever algorithm runs.
  [[nodiscard]] constexpr double flops() const {
    return 2.0 * static_cast<double>(out_pixels()) * static_cast<double>(weight_count());
  }
};

/// C is m by n, A is m by k and B is k by n.
struct GemmShape {
  Index m = 0;
  Index n = 0;
  Index k = 0;
};

/// A borrowed matrix. Swapping the strides transposes it.
struct MatrixView {
  const float* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 1;
};

}  // namespace tilefold
