#pragma once

#include "reuse/mask.hpp"
#include "reuse/pixels.hpp"

namespace tilefold {

/// The input from which a convolution's kept output was computed, and how far the true input has drifted from
/// it. It has the input's strides, so that the convolution can run on it.
class InputCache {
 public:
  InputCache(const KernelTable& kernels, const ConvProblem& problem, float tolerance);

  static std::size_t bytes(const KernelTable& kernels, const ConvProblem& problem);

  [[nodiscard]] const float* data() const { return copy_.data<float>(); }
  [[nodiscard]] const InputPixels& pixels() const { return pixels_; }

  /// Takes the pixels in `changed`, where the input may differ from the last run's, and leaves there instead
  /// all those that now lie beyond the tolerance.
  void find_moved(const float* input, Mask& changed, const Workers& workers);
  void store(const float* input, const Mask& pixels, const Workers& workers);

  /// The share of a small sample of tiles whose input has moved since the last call. It costs little, but
  /// leaves the cache in need of a whole `store`.
  double probe(const float* input, const Tiling& tiling);
  /// Readies the cache for the first `probe`.
  void store_probed(const float* input, const Tiling& tiling);

 private:
  /// The squared distance that the tolerance allows.
  [[nodiscard]] float limit(const float* input) const;

  InputPixels pixels_;
  float allowance_;  ///< the limit where the input's RMS is 1
  Buffer copy_;
  /// Each pixel's squared distance. It is kept, as the limit can fall while the pixel stays as it is.
  Buffer drift_;
};

}  // namespace tilefold
