// Convolutions that a `ConvShape` cannot describe: three-dimensional, deformable and transposed.
#pragma once

#include <array>
#include <memory>

#include "conv/convolution.hpp"

namespace tilefold {

/// Input and output are channels-last, and not empty. An image with fewer axes uses the last ones.
struct VolumeProblem {
  Index batch = 1;
  Index in_channels = 1;
  Index out_channels = 1;
  Index groups = 1;
  std::size_t rank = 3;
  std::array<AxisFootprint, 3> axes{};
  Index pixel_stride = 0;  ///< of the input

  [[nodiscard]] Index taps() const { return axes[0].window.size * axes[1].window.size * axes[2].window.size; }
  /// Of one image.
  [[nodiscard]] Index in_pixels() const { return axes[0].inputs * axes[1].inputs * axes[2].inputs; }
  [[nodiscard]] Index out_pixels() const { return axes[0].outputs * axes[1].outputs * axes[2].outputs; }
  [[nodiscard]] Index group_inputs() const { return in_channels / groups; }
  [[nodiscard]] Index group_outputs() const { return out_channels / groups; }
};

/// Weights are [out_channels][group inputs][taps]. With `offset_groups`, it is deformable, and its runs need
/// `ConvArgs::displacements`.
std::unique_ptr<Convolution> make_volume_im2col(const KernelTable& kernels, const VolumeProblem& problem,
                                                Index offset_groups = 0);

/// One slice of the output as an image, whose channels are the input's in each slice under the filter.
ConvProblem stacked_problem(const VolumeProblem& volume);
/// Runs `flat`, which is prepared for the stacked problem, on each slice.
std::unique_ptr<Convolution> make_stacked_slices(const KernelTable& kernels, const VolumeProblem& volume,
                                                 std::unique_ptr<const Convolution> flat);
/// Null unless each of several channels has one filter of its own.
std::unique_ptr<Convolution> make_volume_depthwise(const KernelTable& kernels, const VolumeProblem& volume);

/// Weights are [in_channels][group outputs][taps]. Input i adds to output i * stride + tap * dilation -
/// pad_begin.
std::unique_ptr<Convolution> make_transposed(const KernelTable& kernels, const VolumeProblem& problem);

}  // namespace tilefold
