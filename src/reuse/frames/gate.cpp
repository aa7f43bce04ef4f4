#include "reuse/frames/gate.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tilefold {
namespace {

/// A picture has thousands of blocks, and an idle one should go for hours without a false alarm.
constexpr float strict_deviations = 6;
/// Beside a block that passes, a change is likely: the edge of the same object.
constexpr float lenient_deviations = 3;
/// For the quarters of a block that passes, which need only show where in it the change lies.
constexpr float quarter_deviations = 2;
/// The least mean change of a square of four blocks that counts, over the RMS of a block's change that does
/// not.
constexpr float faintest_square = 3;
/// A slow change of light is too faint to see in one block. All blocks pass once those that are held have
/// moved one way by this share of the noise, or by twice that while objects move, or any way by so many times
/// the shift that noise gives.
constexpr double most_bias = 0.15;
constexpr double most_mean_shift = 8;
/// Of the held blocks' mean energy over the noise's. Their error is then at most 1.2 times the noise.
constexpr double most_excess = 1.2;

/// No power of two, or a strip's lines would share their sets in the cache.
constexpr Index most_samples = 120;
/// Memory sets the gate's pace, so in an idle scene it reads every other line, and the rest only if those
/// raise a doubt. A block's test is harsher on half its pixels, so little escapes it.
constexpr std::uint64_t frames_between_full_looks = 8;
/// Noise elsewhere explains nothing in a block that has lately not changed at all.
constexpr std::uint8_t frames_silence_lasts = 8;
constexpr Index frames_copied = 3;

enum Verdict : std::uint8_t { held, passes, passes_beside };

Index sample_count(const Blocks& blocks) { return std::min<Index>(blocks.count(), most_samples); }

}  // namespace

NoiseGate::NoiseGate(const Blocks& blocks, std::optional<float> noise)
    : blocks_(blocks),
      given_(noise ? std::optional(Noise::white(*noise)) : std::nullopt),
      sampled_(static_cast<std::size_t>(sample_count(blocks))),
      strips_(static_cast<std::size_t>(frames_copied * sample_count(blocks) * blocks.bytes())),
      changes_(static_cast<std::size_t>(blocks.count())),
      verdicts_(changes_.size()),
      silences_(changes_.size()) {
  const Index count = std::ssize(sampled_);
  for (Index i = 0; i < count; ++i) sampled_[i] = count == blocks.count() ? i : scattered(i, blocks.count());
}

std::size_t NoiseGate::bytes(const Blocks& blocks) {
  return static_cast<std::size_t>(frames_copied * sample_count(blocks) * blocks.bytes() +
                                  blocks.count() * Index{sizeof(BlockChange) + 2});
}

void NoiseGate::reset() {
  estimator_ = {};
  frames_ = 0;
  is_idle_ = false;
  std::ranges::fill(silences_, 0);
}

double NoiseGate::watch(const std::byte* frame, float mean_square, float least) {
  const auto strip = [&](std::uint64_t age) {
    return strips_.data() +
           (frames_ - std::min(age, frames_)) % frames_copied * (strips_.size() / frames_copied);
  };
  const std::span<BlockChange> changes(changes_.data(), sampled_.size());
  blocks_.gather(frame, sampled_, strip(0));
  std::array<NoiseEstimator::Sample, most_samples> samples{};
  if (!given_) {
    blocks_.compare_strips(strip(0), strip(2), changes);
    for (std::size_t i = 0; i < changes.size(); ++i) samples[i].older_energy = changes[i].energy;
  }
  blocks_.compare_strips(strip(0), strip(1), changes);
  if (!given_) {
    for (std::size_t i = 0; i < changes.size(); ++i) samples[i].change = changes[i];
    estimator_.learn(std::span(samples).first(changes.size()), blocks_.channels(), mean_square);
  }
  const Noise::Test test = noise().test(strict_deviations, least);
  const auto moving =
      std::ranges::count_if(changes, [&](BlockChange change) { return !test.explains(change); });
  is_repeat_ = std::ranges::all_of(changes, [](BlockChange change) { return change.energy == 0; });
  ++frames_;
  return static_cast<double>(moving) / static_cast<double>(changes.size());
}

double NoiseGate::judge(const std::byte* frame, const std::byte* held_picture, float least,
                        const Workers& workers) {
  const auto compare = [&](Blocks::Lines lines) {
    const Index across = blocks_.across();
    const auto row_cycles = static_cast<double>(across * Blocks::area * blocks_.channels()) / 4;
    workers.parallel_for(blocks_.count() / across, row_cycles, [&](Range rows, int /*worker*/) {
      for (Index row = rows.begin; row < rows.end; ++row)
        blocks_.compare_row(frame, held_picture, row, lines, &changes_[row * across]);
    });
  };
  if (is_idle_ && noise().energy > least && frames_ % frames_between_full_looks != 0) {
    compare(frames_ % 2 == 0 ? Blocks::Lines::even : Blocks::Lines::odd);
    const Held rest = hold(strict_deviations, least);
    if (rest.passing == 0 && !has_drifted(rest, least)) return 0;
  }
  compare(Blocks::Lines::all);

  // The test grows harsher until what it holds is, as a whole, little more than noise.
  const Noise& own = noise();
  const double most_energy = most_excess * own.energy * std::exp(own.spread * own.spread / 2) + least;
  Held rest;
  for (const float deviations : {strict_deviations, lenient_deviations, 2.0F, 1.0F}) {
    rest = hold(deviations, least);
    if (rest.energy <= rest.count * most_energy) break;
  }
  is_idle_ = rest.passing == 0;
  for (std::size_t block = 0; block < changes_.size() && !is_repeat_; ++block) {
    std::uint8_t& left = silences_[block];
    left = changes_[block].energy == 0 ? frames_silence_lasts : std::max<std::uint8_t>(left, 1) - 1;
  }
  if (has_drifted(rest, least)) {
    std::ranges::fill(verdicts_, passes);
  } else {
    widen(own.test(lenient_deviations, least));
  }
  return 1 - static_cast<double>(std::ranges::count(verdicts_, held)) / static_cast<double>(verdicts_.size());
}

bool NoiseGate::has_drifted(const Held& rest, float least) const {
  const double chance = strict_deviations * strict_deviations * noise().mean_shift();
  const double bias = std::max({std::sqrt(chance / std::max(rest.count, 1.0)),
                                most_bias * noise().deviation(), std::sqrt(least) / 2.0});
  return std::abs(rest.mean) > rest.count * bias * (rest.passing == 0 ? 1 : 2) ||
         rest.shift > chance + rest.count * (most_mean_shift * noise().mean_shift() + least);
}

NoiseGate::Held NoiseGate::hold(float deviations, float least) {
  const Noise::Test test = noise().test(deviations, least);
  for (std::size_t block = 0; block < changes_.size(); ++block) {
    const BlockChange change = changes_[block];
    verdicts_[block] =
        (silences_[block] > 0 ? change.energy <= least : test.explains(change)) ? held : passes;
  }
  pass_squares(least);
  Held sums;
  for (std::size_t block = 0; block < changes_.size(); ++block) {
    const BlockChange change = changes_[block];
    sums.passing += verdicts_[block] == passes ? 1 : 0;
    if (verdicts_[block] == passes || change.energy == 0) continue;
    sums.count += 1;
    sums.energy += change.energy;
    sums.shift += change.shift;
    sums.mean += change.mean;
  }
  return sums;
}

void NoiseGate::pass_squares(float least) {
  const float chance = strict_deviations * std::sqrt(noise().mean_shift());
  const float faintest = faintest_square * std::sqrt(least);
  if (chance <= faintest) return;  // one of the blocks would have passed on its own
  const float most = 4 * std::max(chance / 2, faintest);
  const Noise::Test test = noise().test(lenient_deviations, least);
  const Index across = blocks_.across();
  for (Index row = 0, rows = blocks_.count() / across; row < rows; ++row) {
    if ((row + 1) % blocks_.down() == 0) continue;
    for (Index first = row * across; first + 1 < (row + 1) * across; ++first) {
      const Index square[] = {first, first + 1, first + across, first + across + 1};
      float sum = 0;
      for (const Index block : square) sum += changes_[block].mean;
      if (std::abs(sum) <= most) continue;
      for (const Index block : square) {
        if (!test.explains(changes_[block])) verdicts_[block] = passes;
      }
    }
  }
}

void NoiseGate::widen(Noise::Test test) {
  const Index across = blocks_.across();
  const Index down = blocks_.down();
  for (Index block = 0; block < std::ssize(verdicts_); ++block) {
    if (verdicts_[block] != passes) continue;
    const Index x = block % across;
    const Index y = block / across % down;
    const Range xs = Range{x - 1, x + 2}.clamped(across);
    const Range ys = Range{y - 1, y + 2}.clamped(down);
    for (Index i = ys.begin; i < ys.end; ++i) {
      for (Index j = xs.begin; j < xs.end; ++j) {
        const Index other = block + (i - y) * across + (j - x);
        if (verdicts_[other] == held && !test.explains(changes_[other])) verdicts_[other] = passes_beside;
      }
    }
  }
}

void NoiseGate::for_each_run(bool passed, FunctionRef<void(Range)> visit) const {
  const auto is_wanted = [&](Index block) { return (verdicts_[block] != held) == passed; };
  const Index across = blocks_.across();
  for (Index row = 0, count = blocks_.count(); row < count; row += across) {
    for (Index block = row; block < row + across; ++block) {
      if (!is_wanted(block)) continue;
      const Index first = block;
      while (block + 1 < row + across && is_wanted(block + 1)) ++block;
      visit({first, block + 1});
    }
  }
}

float NoiseGate::quarter_energy() const {
  // A quarter has twice the spread.
  return noise().test(2 * quarter_deviations, 0).most_energy;
}

}  // namespace tilefold
