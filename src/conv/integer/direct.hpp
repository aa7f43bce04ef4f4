// Convolution of 8-bit images with 8-bit weights. A matrix product is the pointwise case.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "conv/convolution.hpp"

namespace tilefold {

/// Up to this many products of 255 by 255 fit in 32 bits.
inline constexpr Index max_exact_depth = 33025;

constexpr bool is_byte(DataType type) { return type == DataType::uint8 || type == DataType::int8; }

constexpr std::int32_t byte_value(std::uint8_t byte, DataType type) {
  return type == DataType::int8 ? static_cast<std::int8_t>(byte) : byte;
}

struct IntegerProblem : ConvProblem {
  DataType input_type = DataType::uint8;
};

/// C = A * B, where the rows of A are `a_stride` apart.
IntegerProblem product_as_convolution(GemmShape shape, Index a_stride, DataType type);

/// They are read only while the layer is being prepared.
struct IntegerWeights {
  const std::uint8_t* data = nullptr;
  DataType type = DataType::int8;
  /// From one output channel to the next, and from one input channel to the next. Taps are adjacent.
  Index output_stride = 0;
  Index input_stride = 0;
  std::vector<std::int32_t> zero_points{};  ///< for each output channel
  Weights cached{};                         ///< only its cache and id
};

/// Each sum is over (input - input_zero) * (weight - its zero point).
struct IntegerArgs {
  const std::uint8_t* input = nullptr;
  std::int32_t input_zero = 0;
  /// NHWC. Without `scales` it takes the int32 sums, and otherwise epilogue(sum * scale * factor).
  std::byte* output = nullptr;
  Index output_stride = 0;
  const float* scales = nullptr;
  Index scale_step = 1;            ///< 0 gives every channel the first
  const float* factors = nullptr;  ///< for each channel, or null
  Epilogue epilogue{};
  /// Makes the output bytes, not floats. The epilogue may then only add a bias and clamp.
  std::optional<Quantization> quantization{};
  /// For a matrix product, to compute only the first rows.
  std::optional<Index> rows{};
};

/// As `Convolution`: cheap to construct, and immutable once prepared.
class IntegerConvolution {
 public:
  virtual ~IntegerConvolution() = default;

  virtual void prepare(const IntegerWeights& weights) = 0;
  virtual void run(const IntegerArgs& args, const Workers& workers) const = 0;

  [[nodiscard]] virtual std::string algorithm() const = 0;
  [[nodiscard]] virtual std::size_t packed_bytes() const = 0;
  [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;
  [[nodiscard]] virtual double cycles() const = 0;
};

/// Throws if the shape is not valid.
std::unique_ptr<IntegerConvolution> make_integer_convolution(const KernelTable& kernels,
                                                             const IntegerProblem& problem);

/// Null unless the problem suits it.
std::unique_ptr<IntegerConvolution> make_integer_depthwise(const KernelTable& kernels,
                                                           const IntegerProblem& problem);

}  // namespace tilefold
