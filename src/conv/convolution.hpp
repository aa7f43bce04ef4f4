// What every convolution algorithm takes and offers.
#pragma once

#include <cstdint>
#include <string>

#include "core/parallel.hpp"
#include "gemm/weights.hpp"
#include "microkernels/table.hpp"

namespace tilefold {

struct ImageStrides {
  Index image = 0;
  Index row = 0;
  Index pixel = 0;
  Index channel = 0;
};

/// NHWC, with pixels `pixel_stride` apart.
constexpr ImageStrides channels_last_strides(const ConvShape& shape, Index pixel_stride) {
  return {shape.height * shape.width * pixel_stride, shape.width * pixel_stride, pixel_stride, 1};
}

/// NCHW.
constexpr ImageStrides planar_strides(const ConvShape& shape) {
  const Index plane = shape.height * shape.width;
  return {shape.in_channels * plane, shape.width, 1, plane};
}

/// All that is fixed when a convolution is prepared.
struct ConvProblem {
  ConvShape shape;
  /// Any strides that are not negative work. They are fast if `channels_last_strides` gave them, or if
  /// `reads_any_layout`.
  ImageStrides input;
  /// Whether runs have a gate. Only for a problem that `takes_gate`.
  bool gated = false;

  [[nodiscard]] bool channels_last() const;
};

/// Whether the layer has so few input channels, as a first layer has, that their layout does not matter.
bool reads_any_layout(const ConvShape& shape);
/// Whether the layer is 1x1 with one group, unit strides and no padding: a plain matrix product.
bool is_pointwise(const ConvShape& shape);
/// Whether the layer can scale its channels-last input as it reads it.
inline bool takes_gate(const ConvShape& shape) { return is_pointwise(shape); }
/// Throws unless the shape describes a convolution whose sizes are within the limits.
void validate(const ConvShape& shape);

struct ConvArgs {
  const float* input = nullptr;
  /// NHWC, with pixels `output_stride` apart. Overlaps neither the input nor the residual.
  float* output = nullptr;
  Index output_stride = 0;
  Epilogue epilogue{};
  /// [batch][in_channels] factors for the input, as squeeze-and-excitation makes.
  const float* gate = nullptr;
  /// Marks the output pixels to compute, one byte each; null means all. Of the other pixels, some may be
  /// computed too and the rest are left untouched.
  const std::uint8_t* wanted = nullptr;
  /// For an algorithm that `heeds_rows`: the only rows of output to touch, counted through all images.
  Range rows{0, max_size};
  /// For a deformable convolution: [batch][offset group][tap][axis][output pixel], and optional factors of
  /// [batch][offset group][tap][output pixel].
  const float* displacements = nullptr;
  const float* modulation = nullptr;
};

/// The first run of consecutive wanted pixels within `pixels`; empty if there is none.
Range first_wanted_run(const std::uint8_t* wanted, Range pixels);

/// Calls `visit(run)` on each such run.
template <class Visit>
void for_each_wanted_run(const std::uint8_t* wanted, Range pixels, const Visit& visit) {
  if (wanted == nullptr) return visit(pixels);
  for (Range run = first_wanted_run(wanted, pixels); run.size() > 0;
       run = first_wanted_run(wanted, {run.end, pixels.end})) {
    visit(run);
  }
}

/// One algorithm for one problem. It is cheap to construct, so that the planner can compare several. Once
/// prepared it is immutable, and any number of threads may run it.
class Convolution {
 public:
  virtual ~Convolution() = default;

  virtual void prepare(const Weights& weights) = 0;

  /// `workers` must have `workspace_bytes()` of scratch each.
  virtual void run(const ConvArgs& args, const Workers& workers) const = 0;

  [[nodiscard]] virtual std::string algorithm() const = 0;
  /// Names its packed weights in the cache. Only algorithms that compete for a layer need tell.
  [[nodiscard]] virtual std::string form() const { return {}; }
  [[nodiscard]] virtual std::size_t packed_bytes() const = 0;
  [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;
  /// The cost model's estimate for one thread.
  [[nodiscard]] virtual double cycles() const = 0;
  /// The side of the squares of output pixels, counted from each image's corner, that are computed together.
  [[nodiscard]] virtual Index tile() const { return 1; }
  /// Whether a few rows at a time cost no more than all at once.
  [[nodiscard]] virtual bool heeds_rows() const { return false; }
};

}  // namespace tilefold
