#include "reuse/frames/held_input.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilefold {

std::size_t HeldInput::Plan::bytes() const { return input_bytes + (blocks ? NoiseGate::bytes(*blocks) : 0); }

HeldInput::HeldInput(const Plan& plan) : plan_(plan), held_(plan.input_bytes) {
  if (plan.pixels) mean_square_.emplace(*plan.pixels);
  if (plan.blocks) gate_.emplace(*plan.blocks, plan.has_gate ? plan.noise : 0.0F);
}

void HeldInput::reset() {
  if (gate_) gate_->reset();
}

double HeldInput::watch(const std::byte* frame) {
  frame_ = frame;
  const float mean_square = mean_square_ ? mean_square_->of(frame) : 0;
  allowance_ = plan_.tolerance * plan_.tolerance * mean_square;
  const double moving = gate_ ? gate_->watch(frame, mean_square, block_allowance()) : 0;
  const float noise_over_tolerance = noise() / std::sqrt(allowance_);
  is_noisy_ = noise_over_tolerance > 0.25F;
  tolerance_share_ = is_noisy_ && plan_.follows_noise ? std::min(0.8F * noise_over_tolerance, 1.0F) : 1;
  allowance_ *= tolerance_share_ * tolerance_share_;
  return moving;
}

double HeldInput::judge(const Workers& workers) {
  return gate_ ? gate_->judge(frame_, data(), plan_.has_gate ? block_allowance() : 0, workers) : 0;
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
    for_each_block({0, plan_.pixels->count()}, piece, [&](Range pixels) {
      Squares squares;
      plan_.pixels->compare({frame_}, data(), pixels, squares.data());
      take_pixels(pixels, squares, moved);
    });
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

  // Leaving out the quarters in which there is only noise fits the marks more closely to an object.
  const float quiet = gate_->quarter_energy() * static_cast<float>(half * half * plan_.pixels->channels());
  for (Index left = 0; is_noisy() && left < top.size(); left += side) {
    std::array<bool, 4> is_quiet{};
    const auto lines_of = [&](Index quarter) { return std::span(squares).subspan(quarter / 2 * half, half); };
    for (Index quarter = 0; quarter < 4; ++quarter) {
      float sum = 0;
      for (const Squares& row : lines_of(quarter))
        sum += std::reduce(&row[left + quarter % 2 * half], &row[left + quarter % 2 * half] + half);
      is_quiet[quarter] = sum <= quiet;
    }
    if (std::ranges::count(is_quiet, true) == 4) continue;  // a faint change of the whole block
    for (Index quarter = 0; quarter < 4; ++quarter) {
      if (!is_quiet[quarter]) continue;
      for (Squares& row : lines_of(quarter)) std::fill_n(&row[left + quarter % 2 * half], half, 0.0F);
    }
  }
  for (Index y = 0; y < side; ++y) take_pixels(line(y), squares[y], moved);
}

void HeldInput::take_pixels(Range pixels, const Squares& squares, Mask& moved) {
  const float limit = allowance_ * static_cast<float>(plan_.pixels->channels());
  std::uint8_t* marks = moved.edit() + pixels.begin;
  // Blocks may overlap, so a mark is never cleared. NaN counts as moved.
  for (Index i = 0; i < pixels.size(); ++i) marks[i] |= squares[i] <= limit ? 0 : 1;
  plan_.pixels->copy_marked(frame_, data(), pixels, marks);
}

}  // namespace tilefold
