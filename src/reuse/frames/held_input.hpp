#pragma once

#include <array>

#include "reuse/frames/gate.hpp"
#include "reuse/frames/kept_image.hpp"

namespace tilefold {

/// The copy of a graph's input that the layers read in its place. It takes only the pixels that have moved.
/// As frames are compared with it, and not with each other, a slow change cannot creep past.
class HeldInput {
 public:
  struct Plan {
    std::size_t input_bytes = 0;
    /// Without them, the input is taken whole if any byte of it differs.
    std::optional<Pixels> pixels{};
    float tolerance = 0;
    /// Whether the model shifts or scales it. Then its RMS means nothing, and the tolerance is relative to
    /// the least standard deviation among its channels.
    bool is_normalized = false;
    /// Whether faint noise lowers the tolerance, so that the error stays near the noise's own.
    bool follows_noise = false;
    bool has_gate = false;           ///< otherwise, blocks only find the pixels that differ
    std::optional<Blocks> blocks{};  ///< for a picture
    std::optional<float> noise{};    ///< as `NoiseGate` takes it

    [[nodiscard]] std::size_t bytes() const;
  };

  /// The plan must outlive it.
  explicit HeldInput(const Plan& plan);

  [[nodiscard]] std::byte* data() const { return held_.data(); }
  [[nodiscard]] bool is_picture() const { return gate_.has_value(); }
  /// Whether the noise is large enough to matter beside the tolerance.
  [[nodiscard]] bool is_noisy() const { return is_noisy_; }
  /// For the images that stem from this input, once it has been judged.
  [[nodiscard]] const Leeway& leeway() const { return leeway_; }
  void reset();

  /// Begins each run. Returns the share of a picture that seems to be moving; 0 for another input.
  double watch(const std::byte* frame);
  /// Returns the share that passes the gate. It must come before the last two ways to take the frame.
  double judge(const Workers& workers);

  void take_all();
  /// Takes only what the gate holds, so that the copy changes by noise and nothing else.
  void take_noise();
  /// Takes the pixels that pass the gate and lie beyond the tolerance, and sets `moved` to them. Returns
  /// their share.
  double take_moved(Mask& moved);

 private:
  static constexpr Index piece = 256;  ///< the most pixels of a line that are compared at once
  using Squares = std::array<float, piece>;

  /// A block's worst pixel lies about twice as far off as its RMS.
  [[nodiscard]] float block_allowance() const { return allowance_ / 4; }
  /// A block is taken if any pixel has moved. The others would soon follow, each at the cost of a whole tile.
  void take_blocks(Range blocks, Mask& moved);
  void take_pixels(Range pixels, Mask& moved);
  void copy_marked(Range pixels, const Mask& moved);

  const Plan& plan_;
  Buffer held_;
  std::optional<MeanSquare> mean_square_;
  std::optional<NoiseGate> gate_;
  const std::byte* frame_ = nullptr;
  bool is_noisy_ = false;
  Leeway leeway_;
  float allowance_ = 0;  ///< the mean squared difference that the tolerance allows in a pixel
};

}  // namespace tilefold
