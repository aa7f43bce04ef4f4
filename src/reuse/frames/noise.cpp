#include "reuse/frames/noise.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilefold {
namespace {

using Sample = NoiseEstimator::Sample;

constexpr std::size_t fewest_samples = 16;
/// Blocks count as still within this factor of the lower quartile's scatter. Those below are partly silent.
constexpr float still_range = 2.5F;
/// The share of still blocks that makes a frame quiet.
constexpr float quiet_share = 0.6F;
/// Noise differs no more between distant frames than between neighbours, while motion adds up.
constexpr float most_growth = 1.3F;
/// What is larger than this share of the picture's RMS is no noise, but a new scene in each frame.
constexpr float loudest = 0.25F;
/// These keep a faint object in sight, however odd the noise is.
constexpr float most_spread = 0.35F;
constexpr float most_correlation = 12;
constexpr int frames_remembered = 8;
/// A video may repeat a frame so often. After that, it has no noise.
constexpr int most_repeats = 2;

/// A change of light shifts a block, but leaves this as it is.
float scatter(const Sample& sample) { return sample.change.energy - sample.change.shift; }

/// That of the chi-squared distribution.
float white_spread(Index channels) { return std::sqrt(2 / static_cast<float>(Blocks::area * channels)); }

/// `still` is in order of scatter. Motion only adds to that, so the spread is taken below the median.
Noise noise_of(std::span<const Sample> still, Index channels) {
  const float median = scatter(still[still.size() / 2]);
  const float one_deviation_below = scatter(still[still.size() * 16 / 100]);
  float shifts = 0;
  for (const Sample& sample : still) shifts += sample.change.shift / scatter(sample);
  const float shift = shifts / static_cast<float>(still.size());
  const float correlation = std::clamp(shift / (1 + shift) * Blocks::area, 1.0F, most_correlation);
  return {median / (1 - correlation / Blocks::area),
          std::clamp(std::log(median / one_deviation_below), white_spread(channels), most_spread),
          correlation};
}

}  // namespace

Noise Noise::white(float deviation) { return {2 * deviation * deviation, white_spread(1)}; }

float Noise::deviation() const { return std::sqrt(energy / 2); }

Noise::Test Noise::test(float deviations, float least) const {
  return {energy, energy + least, energy * std::exp(deviations * spread),
          deviations * deviations * correlation / Blocks::area};
}

void NoiseEstimator::learn(std::span<Sample> samples, Index channels, float mean_square) {
  // Borders and saturated areas have no noise, and say nothing of the rest. Nor does a repeated frame.
  const auto silent = std::ranges::remove_if(
      samples, [](const Sample& sample) { return !(scatter(sample) > 0) || std::isinf(scatter(sample)); });
  const std::span live = samples.first(samples.size() - silent.size());
  silent_frames_ = live.empty() ? std::min(silent_frames_ + 1, most_repeats + 1) : 0;
  if (live.empty() && silent_frames_ <= most_repeats) return;
  if (live.size() < std::max(fewest_samples, samples.size() / 4)) return blend({});

  const bool has_three_frames = std::exchange(has_learnt_, true);
  std::ranges::sort(live, {}, scatter);
  const float low = scatter(live[live.size() / 4]);
  const std::span still(std::ranges::lower_bound(live, low / still_range, {}, scatter),
                        std::ranges::upper_bound(live, still_range * low, {}, scatter));
  float newer = 0;
  float older = 0;
  for (const Sample& sample : still) {
    newer += sample.change.energy;
    older += sample.older_energy;
  }
  const Noise seen = noise_of(still, channels);
  if (older > most_growth * newer || seen.energy > 2 * loudest * loudest * mean_square) {
    // The second frame alone cannot tell motion from noise, so the third may take its lesson back.
    if (quiet_frames_ < 2) {
      noise_ = {};
      quiet_frames_ = 0;
    }
  } else if (static_cast<float>(still.size()) >= quiet_share * static_cast<float>(live.size())) {
    blend(seen);
  } else if ((quiet_frames_ == 0 && has_three_frames) || 2 * low < noise_.energy) {
    noise_ = Noise::white(std::sqrt(low / 2));
  }
}

void NoiseEstimator::blend(const Noise& seen) {
  // Too low an estimate only costs time, so it may fall at once.
  if (2 * seen.energy < noise_.energy) quiet_frames_ = 0;
  quiet_frames_ = std::min(quiet_frames_ + 1, frames_remembered);
  const auto mix = [&](float& own, float other) { own += (other - own) / static_cast<float>(quiet_frames_); };
  mix(noise_.energy, seen.energy);
  mix(noise_.spread, seen.spread);
  mix(noise_.correlation, seen.correlation);
}

}  // namespace tilefold
