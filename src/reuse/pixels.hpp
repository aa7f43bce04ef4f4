#pragma once

#include "conv/convolution.hpp"

namespace tilefold {

/// Position `index` of a sequence that covers 0..size evenly however soon it stops, and follows no grid.
inline Index scattered(Index index, Index size) {
  const std::uint32_t turn = (static_cast<std::uint32_t>(index) + 1) * 2'654'435'769U;  // by the golden ratio
  return static_cast<Index>(turn * 0x1p-32 * static_cast<double>(size));
}

/// The pixels of a convolution's input, numbered by image, row and column.
class InputPixels {
 public:
  InputPixels(const KernelTable& kernels, const ConvProblem& problem);

  /// Whether each image's pixels are evenly spaced, which all that follows needs.
  static bool suit(const ConvProblem& problem);

  [[nodiscard]] Index count() const { return images_ * plane_; }
  /// Floats from the first element to the last.
  [[nodiscard]] Index extent() const;
  /// An estimate for comparing or copying one pixel.
  [[nodiscard]] double cycles_each() const;

  /// Writes the squared distance of each of these pixels to `squares[pixel]`.
  void compare(const float* a, const float* b, Range pixels, float* squares) const;
  void copy(const float* from, float* to, Range pixels) const;
  /// The mean of the squared elements, from a fixed sample of pixels. Those that are not finite are left out.
  [[nodiscard]] float mean_square(const float* input) const;

 private:
  template <class Visit>
  void for_each_stretch(Range pixels, const Visit& visit) const;

  const KernelTable* kernels_;
  ImageStrides strides_;
  Index channels_;
  /// Images that follow each other without a gap count as one.
  Index images_;
  Index plane_;
};

}  // namespace tilefold
