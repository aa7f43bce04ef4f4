#include "reuse/frames/gate.hpp"

#include <algorithm>

namespace tilefold {
namespace {

/// A picture has thousands of blocks, and an idle one should go for hours without a false alarm.
constexpr float strict_deviations = 6;
/// Beside a block that passes, a change is likely: the edge of the same object.
constexpr float lenient_deviations = 3;
/// A slow change of light is too faint to see in one block, but it raises the mean shift of all.
constexpr float most_mean_shift = 2.5F;

constexpr Index frames_copied = 3;

enum Verdict : std::uint8_t { held, passes, passes_beside };

Index sample_count(const Blocks& blocks) { return std::min<Index>(blocks.count(), 128); }

}  // namespace

NoiseGate::NoiseGate(const Blocks& blocks, std::optional<float> noise)
    : blocks_(blocks),
      given_(noise ? std::optional(Noise::white(*noise)) : std::nullopt),
      samples_(static_cast<std::size_t>(sample_count(blocks))),
      copies_(static_cast<std::size_t>(frames_copied * sample_count(blocks) * blocks.bytes())),
      changes_(static_cast<std::size_t>(blocks.count())),
      verdicts_(changes_.size()) {}

std::size_t NoiseGate::bytes(const Blocks& blocks) {
  return static_cast<std::size_t>(frames_copied * sample_count(blocks) * blocks.bytes() +
                                  blocks.count() * Index{sizeof(BlockChange) + 1});
}

void NoiseGate::reset() {
  estimator_ = {};
  frames_ = 0;
}

double NoiseGate::watch(const std::byte* frame, float mean_square, float least) {
  const Index count = std::ssize(samples_);
  const auto copy_of = [&](std::uint64_t age, Index sample) {
    const auto slot = static_cast<Index>((frames_ - std::min(age, frames_)) % frames_copied);
    return copies_.data() + (slot * count + sample) * blocks_.bytes();
  };
  for (Index i = 0; i < count; ++i)
    blocks_.copy(frame, count == blocks_.count() ? i : scattered(i, blocks_.count()), copy_of(0, i));

  const Noise::Test test = noise().test(strict_deviations);
  Index moving = 0;
  for (Index i = 0; i < count; ++i) {
    const BlockChange change = blocks_.compare_copies(copy_of(0, i), copy_of(1, i));
    moving += test.explains(change) || change.energy <= least ? 0 : 1;
    if (!given_) samples_[i] = {change, blocks_.compare_copies(copy_of(0, i), copy_of(2, i)).energy};
  }
  if (!given_) estimator_.learn(samples_, blocks_.channels(), mean_square);
  ++frames_;
  return static_cast<double>(moving) / static_cast<double>(count);
}

double NoiseGate::judge(const std::byte* frame, const std::byte* held_picture, const Workers& workers) {
  const Index across = blocks_.across();
  const auto row_cycles = static_cast<double>(across * Blocks::area * blocks_.channels()) / 2;
  workers.parallel_for(blocks_.count() / across, row_cycles, [&](Range rows, int /*worker*/) {
    for (Index row = rows.begin; row < rows.end; ++row)
      blocks_.compare_row(frame, held_picture, row, &changes_[row * across]);
  });

  const Noise::Test test = noise().test(strict_deviations);
  double shift = 0;
  double energy = 0;
  for (std::size_t block = 0; block < changes_.size(); ++block) {
    const BlockChange change = changes_[block];
    verdicts_[block] = test.explains(change) ? held : passes;
    if (verdicts_[block] == passes) continue;
    shift += change.shift;
    energy += change.energy - change.shift;
  }
  if (shift * Blocks::area > most_mean_shift * noise().correlation * energy) {
    std::ranges::fill(verdicts_, passes);
  } else {
    widen();
  }
  return 1 - static_cast<double>(std::ranges::count(verdicts_, held)) / static_cast<double>(verdicts_.size());
}

void NoiseGate::widen() {
  const Noise::Test test = noise().test(lenient_deviations);
  const Index across = blocks_.across();
  const Index down = blocks_.down();
  for (Index block = 0; block < blocks_.count(); ++block) {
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

void NoiseGate::for_each_line(bool passed, FunctionRef<void(Range)> visit) const {
  const auto is_wanted = [&](Index block) { return (verdicts_[block] != held) == passed; };
  for (Index block = 0; block < blocks_.count(); ++block) {
    if (!is_wanted(block)) continue;
    const Index first = block;
    while ((block + 1) % blocks_.across() != 0 && is_wanted(block + 1)) ++block;
    for (Index line = 0; line < Blocks::side; ++line) visit(blocks_.pixels_of({first, block + 1}, line));
  }
}

}  // namespace tilefold
