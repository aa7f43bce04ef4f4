#pragma once

#include "reuse/mask.hpp"
#include "reuse/pixels.hpp"

namespace tilefold {

/// The input from which a convolution's kept output was computed, and how far the true input has drifted from
/// it. It has the input's strides, so that the convolution can run on it.
class InputCache {
 public:
  /// `memory` has `bytes` of room, and must outlive the cache.
  InputCache(const KernelTable& kernels, const ConvProblem& problem, float tolerance, float* memory);

  /// Whole cache lines.
  static std::size_t bytes(const KernelTable& kernels, const ConvProblem& problem);

  [[nodiscard]] const float* data() const { return copy_; }
  [[nodiscard]] const InputPixels& pixels() const { return pixels_; }

  /// Takes the pixels in `changed`, where the input may differ from the last run's, and leaves there instead
  /// all those that now lie beyond the tolerance.
  void find_moved(const float* input, Mask& changed, const Workers& workers);
  void store(const float* input, const Mask& pixels, const Workers& workers);
  /// Takes the whole input, whatever came before. It marks all of `pixels`.
  void restart(const float* input, Mask& pixels, const Workers& workers);

  /// The share of a small sample of tiles whose input has moved since the last call. It costs little, but
  /// leaves the cache in need of a `restart`.
  double probe(const float* input, const Tiling& tiling);
  /// Readies the cache for the first `probe`.
  void store_probed(const float* input, const Tiling& tiling);

 private:
  void measure_drift(const float* input, const std::uint8_t* marks, Range pixels);

  InputPixels pixels_;
  MeanSquare mean_square_;
  float allowance_;  ///< the squared distance that the tolerance allows where the input's RMS is 1
  float* copy_;
  /// Each pixel's squared distance. It is kept, as the limit can fall while the pixel stays as it is.
  float* drift_;
};

}  // namespace tilefold
