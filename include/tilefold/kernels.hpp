// Matrix products and convolution on their own, without a model.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include <tilefold/export.h>
#include <tilefold/options.hpp>
#include <tilefold/result.hpp>
#include <tilefold/types.hpp>

namespace tilefold {

/// The result of a product: C = alpha * A * B + beta * C. C is row-major, and is not read when beta is 0.
struct GemmOutput {
  float* data = nullptr;
  Index row_stride = 0;
  float alpha = 1;
  float beta = 0;
};

TILEFOLD_API Result<> gemm(GemmShape shape, MatrixView a, MatrixView b, GemmOutput c,
                           const Options& options = {});

/// Products with one B, which is copied and packed once. Use one per thread.
class TILEFOLD_API PackedGemm {
 public:
  /// `shape.m` is the usual number of rows; a run may have any.
  static Result<PackedGemm> create(GemmShape shape, MatrixView b, const Options& options = {});

  PackedGemm(PackedGemm&&) noexcept;
  PackedGemm& operator=(PackedGemm&&) noexcept;
  ~PackedGemm();

  /// Multiplies `m` rows of A by B. Allocates nothing.
  Result<> run(Index m, MatrixView a, GemmOutput c);

 private:
  struct Impl;
  explicit PackedGemm(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

struct ConvParameters {
  std::span<const float> weights{};  ///< in ONNX's order; see `ConvShape`
  std::span<const float> bias{};     ///< one per output channel, or empty
  Activation activation{};
  bool planar_input = false;  ///< the input is NCHW, not NHWC
  bool has_residual = false;  ///< unless this is set, a run with a residual may not be clustered
};

/// output = activation(convolution(input) + bias + residual), on NHWC images. Use one per thread.
/// Of the kinds of reuse it takes only clustering, as the frame cache must own its output.
class TILEFOLD_API Conv2d {
 public:
  /// Copies all that it needs from `parameters`.
  static Result<Conv2d> create(const ConvShape& shape, const ConvParameters& parameters,
                               const Options& options = {});

  Conv2d(Conv2d&&) noexcept;
  Conv2d& operator=(Conv2d&&) noexcept;
  ~Conv2d();

  /// `residual` is empty or shaped as the output, which overlaps neither operand. Allocates nothing.
  Result<> run(std::span<const float> input, std::span<float> output, std::span<const float> residual = {});

  [[nodiscard]] std::string algorithm() const;
  [[nodiscard]] std::size_t packed_bytes() const;
  [[nodiscard]] std::size_t workspace_bytes() const;

  void reset_reuse();
  [[nodiscard]] LayerReuse reuse_statistics() const;

 private:
  struct Impl;
  explicit Conv2d(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace tilefold
