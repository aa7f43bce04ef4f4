// Keeps a kernel that saturates exact, by moving what it could not add to extra steps.
#include <algorithm>
#include <cstdlib>

#include "gemm/integer/panels.hpp"

namespace tilefold {
namespace {

/// Whether the pair's products with bytes of up to 255 can pass 16 bits.
bool can_saturate(std::int8_t first, std::int8_t second) { return std::abs(first + second) > 128; }

std::uint8_t flip_of(const Weights& weights) { return weights.type == DataType::uint8 ? 0x80 : 0; }

}  // namespace

bool has_small_weights(const KernelTable& kernels, const Weights& weights, const IntegerShape& shape,
                       Index output_stride, Index input_stride) {
  const IntegerKernel& kernel = kernels.saturating;
  if (!kernel.saturates) return false;
  constexpr Index sample = 64;
  const Index columns = std::min(shape.channels(), sample);
  const Index inputs = std::min(shape.inputs, sample);
  // The centre of a filter has its largest weights, and a corner its smallest, so the sample takes all taps.
  Index steps = 0;
  Index extra_steps = 0;
  for_each_block({0, columns}, kernel.tile.nr, [&](Range panel) {
    for_each_block({0, inputs}, kernel.group, [&](Range step) {
      const auto weight = [&](Index column, Index input) {
        const Index at = column * output_stride + input * input_stride + steps % shape.taps;
        return static_cast<std::int8_t>(weights.elements<std::uint8_t>()[at] ^ flip_of(weights));
      };
      bool saturates = false;
      for (Index column = panel.begin; column < panel.end; ++column) {
        for (Index input = step.begin; input + 1 < step.end; input += 2)
          saturates = saturates || can_saturate(weight(column, input), weight(column, input + 1));
      }
      extra_steps += saturates ? 1 : 0;
      ++steps;
    });
  });
  return static_cast<double>(steps + extra_steps) / kernel.speed <
         static_cast<double>(steps) / kernels.integer.speed;
}

Index IntegerPanels::panel_width(Index panel) const {
  return std::min(kernel_.tile.nr, width_ - panel % panels_in_group() * kernel_.tile.nr);
}

void IntegerPanels::find_remainders(const Weights& weights, const std::string& form, Index output_stride,
                                    Index input_stride) {
  const Index panels = shape_.groups * panels_in_group();
  const Index panel_steps = segments() * steps();
  const auto mark = [&](std::uint8_t* marks) {
    std::fill_n(marks, panels * panel_steps, 0);
    std::vector<std::int8_t> column(static_cast<std::size_t>(depth()));
    for (Index channel = 0; channel < shape_.channels(); ++channel) {
      pack_column(weights.elements<std::uint8_t>() + channel * output_stride, input_stride, 1,
                  flip_of(weights), 1, column.data());
      const Index panel = channel / shape_.n * panels_in_group() + channel % shape_.n / kernel_.tile.nr;
      for (Index p = 0; p < depth(); p += 2) {
        if (can_saturate(column[p], column[p + 1])) marks[panel * panel_steps + p / kernel_.group] = 1;
      }
    }
  };
  // The marks are a form of their own, so that a later plan knows the size without reading the weights.
  saturated_steps_ = weights.packed(form, panels * panel_steps,
                                    [&](const Buffer& marks) { mark(marks.data<std::uint8_t>()); });
  const auto* marks = saturated_steps_->data<std::uint8_t>();
  std::vector<std::uint8_t> measured(marks == nullptr ? panels * panel_steps : 0);
  if (marks == nullptr) {
    mark(measured.data());
    marks = measured.data();
  }

  remainder_starts_.push_back({0, 0});
  for (Index panel = 0; panel < panels; ++panel) {
    for (Index step = 0; step < panel_steps; ++step) {
      if (*marks++ == 0) continue;
      remainder_places_.push_back({static_cast<std::int32_t>(step / steps()),
                                   static_cast<std::int32_t>(step % steps() * kernel_.group)});
      remainder_bytes_ += panel_width(panel) * kernel_.group;
    }
    remainder_starts_.push_back({std::ssize(remainder_places_), static_cast<Index>(remainder_bytes_)});
  }
}

void IntegerPanels::move_remainders(const Buffer& packed) const {
  auto* panel = packed.data<std::int8_t>();
  std::int8_t* to = panel + remainder_offset();
  for (Index index = 0; index + 1 < std::ssize(remainder_starts_); ++index) {
    const Index width = panel_width(index);
    const Index step_bytes = width * kernel_.group;
    for (Index extra = remainder_starts_[index].step; extra < remainder_starts_[index + 1].step; ++extra) {
      const auto [segment, element] = remainder_places_[extra];
      std::int8_t* from = panel + segment * steps() * step_bytes + element * width;
      for (Index i = 0; i < step_bytes; i += 2) {
        if (can_saturate(from[i], from[i + 1])) std::swap(from[i + 1], to[i + 1]);
      }
      to += step_bytes;
    }
    panel += width * depth();
  }
}

void IntegerPanels::set_remainder(IntegerBlock& block, Index group, Index column) const {
  const RemainderStart* start = &remainder_starts_[group * panels_in_group() + column / kernel_.tile.nr];
  block.extra_steps = start[1].step - start->step;
  block.extra_places = remainder_places_.data() + start->step;
  block.extra_b = packed_->data<std::int8_t>() + remainder_offset() + start->byte;
}

}  // namespace tilefold
