// What a camera's noise does to the difference between two frames, and how that is learnt from the frames.
#pragma once

#include <span>

#include "reuse/frames/blocks.hpp"

namespace tilefold {

/// Describes the change of a block in which nothing moves.
struct Noise {
  float energy = 0;  ///< its typical value: twice the noise's variance
  /// The standard deviation of the energy's logarithm. It is larger where noise depends on brightness.
  float spread = 0;
  /// The mean shift, over that of white noise. Demosaicing, scaling and compression raise it.
  float correlation = 1;

  /// For noise that is white over the pixels, and may be the same in each channel.
  static Noise white(float deviation);

  [[nodiscard]] float deviation() const;
  [[nodiscard]] float mean_shift() const { return correlation * energy / Blocks::area; }

  /// Tells whether a block's change lies within some standard deviations of what this noise gives.
  struct Test {
    float typical_energy;
    float harmless_energy;
    float most_energy;
    float most_shift;  ///< for each unit of energy

    /// False for NaN.
    [[nodiscard]] bool explains(BlockChange change) const {
      if (change.energy <= harmless_energy) return true;
      // A block that is noisier than most has a noisier mean too.
      return change.energy <= most_energy &&
             change.shift <= most_shift * std::max(typical_energy, change.energy - change.shift);
    }
  };
  /// An energy of `least` beyond the typical one is always explained.
  [[nodiscard]] Test test(float deviations, float least) const;
};

/// Learns from the quietest blocks of consecutive frames. While most of the picture moves, it remembers.
class NoiseEstimator {
 public:
  struct Sample {
    BlockChange change;  ///< since the last frame
    float older_energy;  ///< of the change since the frame before that
  };

  /// Reorders the samples. `mean_square` is the picture's own.
  void learn(std::span<Sample> samples, Index channels, float mean_square);
  [[nodiscard]] const Noise& noise() const { return noise_; }

 private:
  void blend(const Noise& seen);

  Noise noise_;
  int quiet_frames_ = 0;
  int silent_frames_ = 0;  ///< in a row
  bool has_learnt_ = false;
};

}  // namespace tilefold
