#pragma once

#include <algorithm>
#include <vector>

#include "conv/convolution.hpp"
#include "core/buffer.hpp"

namespace tilefold {

/// Position `index` of a sequence that covers 0..size evenly however soon it stops, and follows no grid.
inline Index scattered(Index index, Index size) {
  const std::uint32_t turn = (static_cast<std::uint32_t>(index) + 1) * 2'654'435'769U;  // by the golden ratio
  return static_cast<Index>(turn * 0x1p-32 * static_cast<double>(size));
}

/// Starts to load the first few cache lines of a channels-last pixel, so that scattered reads overlap.
inline void prefetch_pixel(const float* pixel, Index channels) {
  constexpr Index line = cache_line / sizeof(float);
  for (Index channel = 0; channel < std::min(channels, 4 * line); channel += line)
    __builtin_prefetch(pixel + channel);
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
  [[nodiscard]] Index channels() const { return channels_; }
  [[nodiscard]] bool is_channels_last() const { return strides_.channel == 1 && channels_ > 1; }
  /// Starts to load a pixel.
  void prefetch(const float* input, Index pixel) const;
  /// The sum of a pixel's squared elements.
  [[nodiscard]] float squared_length(const float* input, Index pixel) const;

 private:
  [[nodiscard]] Index offset_of(Index pixel) const;
  template <class Visit>
  void for_each_stretch(Range pixels, const Visit& visit) const;

  const KernelTable* kernels_;
  ImageStrides strides_;
  Index channels_;
  /// Images that follow each other without a gap count as one.
  Index images_;
  Index plane_;
};

/// Estimates the mean of an input's squared elements from a fixed sample of its pixels. Those that are not
/// finite are left out.
class MeanSquare {
 public:
  explicit MeanSquare(const InputPixels& pixels);

  /// Reads only the pixels marked in `changed`, if that is given, and takes the others from the last call.
  /// With `origins`, each pixel is read from the place that it names.
  float of(const float* input, const std::uint8_t* changed = nullptr, const std::int32_t* origins = nullptr);

 private:
  struct Sample {
    Index pixel;
    float squares;
  };

  InputPixels pixels_;
  std::vector<Sample> samples_;
};

}  // namespace tilefold
