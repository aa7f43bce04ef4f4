#include "reuse/frames/kept_image.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace tilefold {
namespace {

/// The drift that is allowed, as a share of the step that noise causes between two frames.
constexpr float noise_share = 2;
/// Small steps of 8-bit values are mostly roundings, which cancel rather than add up.
constexpr float rounding_weight = 0.35F;
/// Stands for the RMS of 8-bit values, whose zero point is not known here. Quantizers scale them all alike.
constexpr float byte_rms = 16;

void mark_drifted(float* __restrict drift, float limit, std::uint8_t* __restrict marks, Index count) {
  for (Index i = 0; i < count; ++i) {
    const bool stays = drift[i] <= limit;  // false for NaN
    marks[i] = stays ? 0 : 1;
    drift[i] = stays ? drift[i] : 0;
  }
}

}  // namespace

KeptImage::KeptImage(const Pixels& pixels, float tolerance)
    : pixels_(pixels),
      tolerance_(tolerance),
      mean_square_(pixels),
      drift_(static_cast<std::size_t>(pixels.count())) {}

void KeptImage::take(Pixels::Part computed, void* image, const std::uint8_t* marks, Range range) {
  const float small_step = is_byte(pixels_.type()) ? limit_ : 0;
  std::array<float, 16> squares;  // so few that the copy finds them in L1
  const auto take_piece = [&](Range piece) {
    pixels_.compare(computed, image, piece, squares.data());
    pixels_.copy(computed, image, piece);
    for (Index i = 0; i < piece.size(); ++i) {
      const float step = std::sqrt(squares[i]);
      drift_[piece.begin + i] += step < small_step ? rounding_weight * step : step;
    }
  };
  // The image is cold, and runs are too short for the CPU to fetch ahead, so each waits in a queue while it
  // loads.
  std::array<Range, 4> queue{};
  std::size_t next = 0;
  for_each_marked_run(marks, range, [&](Range run) {
    for_each_block(run, squares.size(), [&](Range piece) {
      pixels_.prefetch(image, piece);
      take_piece(std::exchange(queue[next++ % queue.size()], piece));
    });
  });
  std::ranges::for_each(queue, take_piece);
}

void KeptImage::find_moved(const void* image, Mask& pixels, Leeway leeway) {
  const float mean_square = is_byte(pixels_.type())
                                ? byte_rms * byte_rms
                                : mean_square_.of(image, is_sampled_ ? pixels.marks() : nullptr);
  is_sampled_ = true;
  limit_ = std::max(
      leeway.tolerance_share * tolerance_ * std::sqrt(mean_square * static_cast<float>(pixels_.channels())),
      noise_share * gain_ * leeway.hiding_noise);
  mark_drifted(drift_.data(), limit_, pixels.edit(), pixels.size());
}

void KeptImage::clear_drift() {
  std::ranges::fill(drift_, 0.0F);
  is_sampled_ = false;
  limit_ = 0;
}

void KeptImage::clear_drift(const Mask& pixels) {
  for_each_marked_run(pixels.marks(), {0, pixels.size()},
                      [&](Range run) { std::fill_n(&drift_[run.begin], run.size(), 0.0F); });
}

void KeptImage::learn_noise(float noise) {
  double sum = 0;
  for (const float step : drift_) sum += step;
  const auto gain = static_cast<float>(sum / static_cast<double>(drift_.size()) / noise);
  gain_ = tolerance_ > 0 && std::isfinite(gain) ? gain : 0;
}

}  // namespace tilefold
