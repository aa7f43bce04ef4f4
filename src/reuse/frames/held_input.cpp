#include "reuse/frames/held_input.hpp"

#include <algorithm>
#include <array>

namespace tilefold {

std::size_t HeldInput::Plan::bytes() const { return input_bytes + (blocks ? NoiseGate::bytes(*blocks) : 0); }

HeldInput::HeldInput(const Plan& plan) : plan_(plan), held_(plan.input_bytes) {
  if (plan.pixels) mean_square_.emplace(*plan.pixels);
  if (plan.blocks) gate_.emplace(*plan.blocks, plan.noise);
}

void HeldInput::reset() {
  if (gate_) gate_->reset();
}

double HeldInput::watch(const std::byte* frame) {
  frame_ = frame;
  const float mean_square = mean_square_ ? mean_square_->of(frame) : 0;
  allowance_ = plan_.tolerance * plan_.tolerance * mean_square;
  // A block's worst pixel lies about twice as far off as its RMS.
  return gate_ ? gate_->watch(frame, mean_square, allowance_ / 4) : 0;
}

double HeldInput::judge(const Workers& workers) { return gate_ ? gate_->judge(frame_, data(), workers) : 0; }

void HeldInput::take_all() { std::copy_n(frame_, plan_.input_bytes, data()); }

void HeldInput::take_noise() {
  if (gate_ && plan_.pixels)
    gate_->for_each_line(false, [&](Range line) { plan_.pixels->copy({frame_}, data(), line); });
}

void HeldInput::take_moved(Mask& moved) {
  moved.fill(!plan_.pixels && !std::equal(frame_, frame_ + plan_.input_bytes, data()));
  if (moved.all()) take_all();
  if (!plan_.pixels) return;

  const Pixels& pixels = *plan_.pixels;
  const float limit = allowance_ * static_cast<float>(pixels.channels());
  const auto take = [&](Range line) {
    std::array<float, 256> squares;
    for_each_block(line, squares.size(), [&](Range piece) {
      pixels.compare({frame_}, data(), piece, squares.data());
      std::uint8_t* marks = moved.edit();
      // Blocks may overlap, so a mark is never cleared. NaN counts as moved.
      for (Index i = 0; i < piece.size(); ++i) marks[piece.begin + i] |= squares[i] <= limit ? 0 : 1;
      for_each_marked_run(marks, piece, [&](Range run) { pixels.copy({frame_}, data(), run); });
    });
  };
  gate_ ? gate_->for_each_line(true, take) : take({0, pixels.count()});
  moved.recount();
}

}  // namespace tilefold
