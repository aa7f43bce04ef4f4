// The noise gate. A block *passes* if it differs from the held picture by more than noise explains.
#pragma once

#include <optional>

#include "reuse/frames/noise.hpp"
#include "reuse/mask.hpp"

namespace tilefold {

class NoiseGate {
 public:
  /// Without a `noise`, it estimates one. With a noise of 0, every block passes that differs at all.
  NoiseGate(const Blocks& blocks, std::optional<float> noise);
  static std::size_t bytes(const Blocks& blocks);

  void reset();
  [[nodiscard]] const Noise& noise() const { return given_ ? *given_ : estimator_.noise(); }

  /// Looks at a fixed sample of the blocks, which costs little, and learns the noise. Returns the share
  /// of them that has moved since the last look. An energy of `least` beyond the noise's counts as no
  /// change.
  double watch(const std::byte* frame, float mean_square, float least);

  /// Decides which blocks pass, and returns their share. `least` is as above.
  double judge(const std::byte* frame, const std::byte* held, float least, const Workers& workers);
  /// Calls `visit(blocks)` on each run, within a row, of the blocks that have passed, or else of the others.
  void for_each_run(bool passed, FunctionRef<void(Range)> visit) const;
  /// The energy above which a quarter of a block that has passed takes part in its change.
  [[nodiscard]] float quarter_energy() const;

 private:
  /// Sums over the blocks that are held, apart from those that have not changed at all.
  struct Held {
    double count = 0;
    double energy = 0;
    double shift = 0;
    double mean = 0;
    Index passing = 0;  ///< the blocks that are not held
  };

  Held hold(float deviations, float least);
  /// Under loud noise, finds the faint objects that are spread over a square of four blocks.
  void pass_squares(float least);
  [[nodiscard]] bool has_drifted(const Held& rest, float least) const;
  /// Lets the neighbours of the blocks that have passed take another test.
  void widen(Noise::Test test);

  Blocks blocks_;
  std::optional<Noise> given_;
  NoiseEstimator estimator_;
  std::vector<Index> sampled_;
  Buffer strips_;  ///< of the sampled blocks, in the latest three frames
  std::uint64_t frames_ = 0;
  bool is_repeat_ = false;  ///< whether the sample is as it was in the last frame
  bool is_idle_ = false;    ///< whether no block passed its own test in the last frame
  ChargedVector<BlockChange> changes_;
  ChargedVector<std::uint8_t> verdicts_;
  ChargedVector<std::uint8_t> silences_;  ///< for how many more frames each block counts as free of noise
};

}  // namespace tilefold
