#pragma once

#include "reuse/mask.hpp"
#include "reuse/pixels.hpp"

namespace tilefold {

/// What the camera's noise does to the limits on drift.
struct Leeway {
  float noise = 0;  ///< its standard deviation
  /// The part of that which may hide a change.
  float hiding_noise = 0;
  float tolerance_share = 1;
};

/// Watches an image that keeps its contents between runs. It takes every pixel that is computed, but tells
/// its readers of one only when that pixel's *drift*, the sum of its steps since they were last told, passes
/// a limit. So no reader's result stems from a pixel that is further off than that, but for the roundings of
/// 8-bit values.
class KeptImage {
 public:
  KeptImage(const Pixels& pixels, float tolerance);
  static std::size_t bytes(const Pixels& pixels) {
    return sizeof(float) * static_cast<std::size_t>(pixels.count());
  }

  /// Copies the marked pixels within `range` into `image`. Threads may take different ranges at once.
  void take(Pixels::Part computed, void* image, const std::uint8_t* marks, Range range);
  /// Turns the pixels that were taken into those of which the readers must be told.
  void find_moved(const void* image, Mask& pixels, Leeway leeway);
  /// For when the readers are told of every pixel.
  void clear_drift();
  void clear_drift(const Mask& pixels);

  /// For when all the drift stems from this much noise of the camera's. A drift of about that size is then
  /// allowed, unless the tolerance is 0.
  void learn_noise(float noise);
  void forget_noise() { gain_ = 0; }

 private:
  Pixels pixels_;
  float tolerance_;
  MeanSquare mean_square_;
  bool is_sampled_ = false;  ///< whether `mean_square_` has seen every change
  float gain_ = 0;           ///< the step of a pixel for each unit of the camera's noise
  float limit_ = 0;          ///< on the drift, in the last pass
  ChargedVector<float> drift_;
};

}  // namespace tilefold
