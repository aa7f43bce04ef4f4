// How far reuse moves one output of a model, and how much of that a camera's noise explains.
//
// There are no clean frames to compare with, only noisy ones. Say that noise moves the exact output by N, the
// noise's *effect*. A picture that the gate holds has older noise than the current frame, so their outputs
// lie sqrt(2) N apart, though neither is further than N from the clean output. As much of the gate's own
// error as that is *explained*. The rest, with all that the layers' tolerances add, is error *beyond* noise,
// B. These are nearly independent, so they add in squares, and the clean output is about sqrt(N^2 + B^2)
// away.
#pragma once

#include <span>
#include <vector>

namespace tilefold::cli {

/// A squared L2 norm for each frame.
using Squares = std::vector<double>;

/// Infinite if the sizes differ, or a value is not finite.
double squared_distance(std::span<const float> actual, std::span<const float> exact);

/// L2 errors beyond noise, relative to the exact output's RMS over all the frames.
struct Error {
  double mean = 0;
  double worst = 0;
  std::size_t worst_frame = 0;
};

class OutputJudge {
 public:
  /// `signal` is the size of the exact output.
  explicit OutputJudge(const Squares& signal);

  /// Both are distances from the exact output: with more noise added, and with the gate alone.
  void allow_for_noise(const Squares& noisier, const Squares& gated);
  /// For runs that have no gate, and so hold no noise.
  void explain_nothing();

  /// N, relative to the exact output.
  [[nodiscard]] double noise_effect() const { return noise_effect_; }
  [[nodiscard]] Error error(const Squares& distances) const;

 private:
  [[nodiscard]] double relative(double square) const;

  double mean_signal_;
  double noise_effect_ = 0;
  Squares explained_;
};

}  // namespace tilefold::cli
