// 8-bit matrix products and convolution on their own. Results are the same on every CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <tilefold/export.h>
#include <tilefold/options.hpp>
#include <tilefold/result.hpp>
#include <tilefold/types.hpp>

namespace tilefold {

/// With weight scales, a layer computes activation(layer(input) + bias) on the numbers that its bytes stand
/// for. Without, it gives the int32 sums of (input - zero point) * (weight - zero point).
struct QuantizedParameters {
  Quantization input{};
  std::span<const std::byte> weights{};
  DataType weight_type = DataType::int8;
  /// These have one entry, or one for each output channel, or none.
  std::span<const float> weight_scales{};
  std::span<const std::int32_t> weight_zero_points{};
  std::span<const float> bias{};  ///< one for each output channel, or empty
  Activation activation{};        ///< not prelu; with `output`, only a clamp
  /// Makes the output bytes, not floats.
  std::optional<Quantization> output{};
};

/// A layer whose weights are copied and packed once. Use one per thread.
class TILEFOLD_API QuantizedLayer {
 public:
  /// On NHWC images, with weights in ONNX's order.
  static Result<QuantizedLayer> conv2d(const ConvShape& shape, const QuantizedParameters& parameters,
                                       const Options& options = {});
  /// The input is m by k and the weights are k by n, both row-major.
  static Result<QuantizedLayer> gemm(GemmShape shape, const QuantizedParameters& parameters,
                                     const Options& options = {});

  QuantizedLayer(QuantizedLayer&&) noexcept;
  QuantizedLayer& operator=(QuantizedLayer&&) noexcept;
  ~QuantizedLayer();

  /// Pass `std::as_bytes` and `std::as_writable_bytes` of your arrays. A product takes any whole number of
  /// rows. Allocates nothing.
  Result<> run(std::span<const std::byte> input, std::span<std::byte> output);

  [[nodiscard]] std::string algorithm() const;
  [[nodiscard]] std::size_t packed_bytes() const;
  [[nodiscard]] std::size_t workspace_bytes() const;

 private:
  struct Impl;
  explicit QuantizedLayer(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace tilefold
