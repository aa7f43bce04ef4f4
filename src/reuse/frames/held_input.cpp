#include "reuse/frames/held_input.hpp"

#include <algorithm>
#include <cmath>

namespace tilefold {
namespace {

// Both are in units of the tolerance. With the default one they are about 0.6 and 3 grey levels.
constexpr float least_noise = 0.25F;
constexpr float usual_noise = 1.25F;
/// The most of a picture that counts as one small object.
constexpr double lone_share = 0.015;

}  // namespace

std::size_t HeldInput::Plan::bytes() const { return input_bytes + (blocks ? NoiseGate::bytes(*blocks) : 0); }

HeldInput::HeldInput(const Plan& plan) : plan_(plan), held_(plan.input_bytes) {
  if (plan.pixels) mean_square_.emplace(*plan.pixels);
  if (plan.blocks) gate_.emplace(*plan.blocks, plan.has_gate ? plan.noise : 0.0F);
}

void HeldInput::reset() {
  if (gate_) gate_->reset();
  leeway_ = {};
}

double HeldInput::watch(const std::byte* frame) {
  frame_ = frame;
  const float mean_square = !mean_square_         ? 0
                            : plan_.is_normalized ? mean_square_->least_variance(frame)
                                                  : mean_square_->of(frame);
  allowance_ = plan_.tolerance * plan_.tolerance * mean_square;
  const double moving = gate_ ? gate_->watch(frame, mean_square, block_allowance()) : 0;
  leeway_ = {gate_ ? gate_->noise().deviation() : 0};
  is_noisy_ = leeway_.noise > least_noise * std::sqrt(allowance_);
  if (is_noisy_ && plan_.follows_noise) {
    leeway_.tolerance_share = std::min(leeway_.noise / (usual_noise * std::sqrt(allowance_)), 1.0F);
    allowance_ *= leeway_.tolerance_share * leeway_.tolerance_share;
  }
  return moving;
}

double HeldInput::judge(const Workers& workers) {
  if (!gate_) return 0;
  const double passing = gate_->judge(frame_, data(), plan_.has_gate ? block_allowance() : 0, workers);
  // However loud the noise, it may hide only what a usual one would. And it hides nothing from a lone small
  // object, which costs little to follow exactly.
  const double crowding = std::clamp(passing / lone_share - 1, 0.0, 1.0);
  leeway_.hiding_noise =
      static_cast<float>(crowding) * std::min(leeway_.noise, usual_noise * std::sqrt(allowance_));
  return passing;
}

void HeldInput::take_all() { std::copy_n(frame_, plan_.input_bytes, data()); }

void HeldInput::take_noise() {
  if (!gate_ || !plan_.blocks || !plan_.pixels) return;
  gate_->for_each_run(false, [&](Range blocks) {
    for (Index line = 0; line < Blocks::side; ++line)
      plan_.pixels->copy({frame_}, data(), plan_.blocks->pixels_of(blocks, line));
  });
}

double HeldInput::take_moved(Mask& moved) {
  moved.fill(!plan_.pixels && !std::equal(frame_, frame_ + plan_.input_bytes, data()));
  if (moved.all()) take_all();
  if (!plan_.pixels) return moved.all() ? 1 : 0;

  if (gate_) {
    gate_->for_each_run(true, [&](Range run) {
      // The last block of a row may overlap its neighbour, and so goes alone.
      const Index last = run.end - (run.end % plan_.blocks->across() == 0 ? 1 : 0);
      for (const Range part : {Range{run.begin, last}, Range{last, run.end}})
        for_each_block(part, piece / Blocks::side, [&](Range blocks) { take_blocks(blocks, moved); });
    });
  } else {
    for_each_block({0, plan_.pixels->count()}, piece, [&](Range pixels) { take_pixels(pixels, moved); });
  }
  return static_cast<double>(moved.recount()) / static_cast<double>(moved.size());
}

void HeldInput::take_blocks(Range blocks, Mask& moved) {
  constexpr Index side = Blocks::side;
  constexpr Index half = side / 2;
  const Range top = plan_.blocks->pixels_of(blocks, 0);
  const auto line = [&](Index y) { return top.shifted(y * plan_.blocks->width()); };
  std::array<Squares, side> squares;
  for (Index y = 0; y < side; ++y) plan_.pixels->compare({frame_}, data(), line(y), squares[y].data());

  const auto channels = static_cast<float>(plan_.pixels->channels());
  const float quiet = is_noisy_ ? gate_->quarter_energy() * channels * half * half : 0;
  for (Index left = 0; left < top.size(); left += side) {
    std::array<float, 4> quarters{};
    bool has_moved = false;
    for (Index y = 0; y < side; ++y) {
      for (Index x = 0; x < side; ++x) {
        quarters[y / half * 2 + x / half] += squares[y][left + x];
        has_moved |= !(squares[y][left + x] <= allowance_ * channels);  // true for NaN
      }
    }
    if (!has_moved) continue;
    // Leaving out the quarters that have only noise fits the marks to an object. If all four seem to, the
    // change is a faint one of the whole block.
    const auto is_quiet = [&](float sum) { return sum <= quiet; };
    const bool is_faint = std::ranges::all_of(quarters, is_quiet);
    for (Index y = 0; y < side; ++y) {
      for (Index x = 0; x < side; x += half) {
        if (is_faint || !is_quiet(quarters[y / half * 2 + x / half]))
          std::fill_n(moved.edit() + line(y).begin + left + x, half, 1);
      }
    }
  }
  for (Index y = 0; y < side; ++y) copy_marked(line(y), moved);
}

void HeldInput::take_pixels(Range pixels, Mask& moved) {
  Squares squares;
  plan_.pixels->compare({frame_}, data(), pixels, squares.data());
  const float limit = allowance_ * static_cast<float>(plan_.pixels->channels());
  for (Index i = 0; i < pixels.size(); ++i) moved.edit()[pixels.begin + i] = squares[i] <= limit ? 0 : 1;
  copy_marked(pixels, moved);
}

void HeldInput::copy_marked(Range pixels, const Mask& moved) {
  for_each_marked_run(moved.marks(), pixels, [&](Range run) { plan_.pixels->copy({frame_}, data(), run); });
}

}  // namespace tilefold
