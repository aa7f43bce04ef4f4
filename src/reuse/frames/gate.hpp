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

  /// Looks at a fixed sample of the blocks, which costs little, and must see every frame. Returns the share
  /// of them that has moved since the last frame by more than the noise, and by an energy of over `least`.
  double watch(const std::byte* frame, float mean_square, float least);

  /// Decides which blocks pass, and returns their share.
  double judge(const std::byte* frame, const std::byte* held, const Workers& workers);
  /// Calls `visit(blocks)` on each run, within a row, of the blocks that have passed, or else of the others.
  void for_each_run(bool passed, FunctionRef<void(Range)> visit) const;
  /// The energy above which a quarter of a block that has passed takes part in its change.
  [[nodiscard]] float quarter_energy() const;

 private:
  [[nodiscard]] bool has_drifted() const;
  void widen();

  Blocks blocks_;
  std::optional<Noise> given_;
  NoiseEstimator estimator_;
  std::vector<Index> sampled_;
  Buffer strips_;  ///< of the sampled blocks, in the latest three frames
  std::uint64_t frames_ = 0;
  ChargedVector<BlockChange> changes_;
  ChargedVector<std::uint8_t> verdicts_;
};

}  // namespace tilefold
