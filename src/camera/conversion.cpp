#include "camera/conversion.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/float16.hpp"
#include "microkernels/dispatch.hpp"

namespace tilefold::camera {
namespace {

/// A taller filter is blended in parts.
constexpr Index most_ring_rows = 32;
/// Beside its ring, a thread has one row of the input in planes, and one interleaved.
constexpr Index staging_rows = 2;
constexpr float luma_weights[] = {0.299F, 0.587F, 0.114F};  // ITU-R BT.601

Index ring_rows_for(const Placement& y) { return std::min(y.most_taps(), most_ring_rows); }

}  // namespace

/// One thread's work on consecutive rows of the input.
class Conversion::Band {
 public:
  Band(const Conversion& conversion, const FramePixels& pixels, const Placements& placed, std::byte* item,
       int worker)
      : conversion_(conversion),
        target_(conversion.target_),
        pixels_(pixels),
        placed_(placed),
        item_(item),
        stride_(conversion.stride_),
        ring_rows_(ring_rows_for(placed.y)),
        staged_(conversion.workers_.scratch(worker)),
        ring_(staged_ + staging_rows * 3 * stride_),
        gathered_{.samples = reinterpret_cast<std::uint8_t*>(ring_ + ring_rows_ * 3 * stride_)} {
    held_.fill(-1);
  }

  void write_row(Index y) {
    const bool is_direct = target_.type == DataType::float32 && !target_.interleaved;
    float* planes = is_direct ? reinterpret_cast<float*>(item_) + y * target_.width : staged_;
    const Index stride = is_direct ? target_.height * target_.width : stride_;
    const bool is_padding = y < placed_.y.covered.begin || y >= placed_.y.covered.end;
    const Range columns = is_padding ? Range{} : placed_.x.covered;
    for (Index c = 0; c < target_.channels; ++c) {
      pad(c, planes + c * stride, columns.begin);
      pad(c, planes + c * stride + columns.end, target_.width - columns.end);
    }
    if (!is_padding) {
      const Triangle filter = placed_.y.filter(y);
      for_each_block(filter.pixels, ring_rows_,
                     [&](Range rows) { blend(filter, rows, planes + columns.begin, stride); });
    }
    if (!is_direct) store(y);
  }

 private:
  void pad(Index channel, float* to, Index count) const {
    const auto c = static_cast<std::size_t>(channel);
    const float* ones = conversion_.ones_.data();
    const float value = conversion_.options_.pad * target_.gain[c] + target_.bias[c];
    if (count > 0) conversion_.table_.blend(&ones, &value, 1, to, count);
  }

  const float* resized(Index y) {
    const Index lookahead = std::max<Index>(static_cast<Index>(placed_.y.step / placed_.y.radius), 2);
    const Index slot = y % ring_rows_;
    float* levels = ring_ + slot * 3 * stride_;
    if (std::exchange(held_[static_cast<std::size_t>(slot)], y) != y)
      conversion_.resizer_.resize(pixels_, y, std::min(y + lookahead, placed_.y.pixels - 1), gathered_,
                                  levels, stride_);
    return levels;
  }

  /// Adds some of a filter's rows to each channel. The first of them start from the bias.
  void blend(const Triangle& filter, Range rows, float* planes, Index stride) {
    const bool is_first = rows.begin == filter.pixels.begin;
    const bool has_colours = conversion_.resizer_.planes() == 3;
    const bool makes_grey = has_colours && target_.channels == 1;
    const float* levels[most_ring_rows];
    float shares[most_ring_rows];
    for (Index i = 0; i < rows.size(); ++i) {
      levels[i] = resized(rows.begin + i);
      shares[i] = static_cast<float>(filter.weight(rows.begin + i));
    }
    for (Index channel = 0; channel < target_.channels; ++channel) {
      const auto c = static_cast<std::size_t>(channel);
      const Index own = !has_colours ? 0 : conversion_.options_.bgr ? 2 - channel : channel;
      const Range colours = makes_grey ? Range{0, 3} : Range{own, own + 1};
      float* sums = planes + channel * stride;
      const float* terms[3 * most_ring_rows + 1];
      float weights[3 * most_ring_rows + 1];
      terms[0] = is_first ? conversion_.ones_.data() : sums;
      weights[0] = is_first ? target_.bias[c] : 1;
      Index count = 1;
      for (Index colour = colours.begin; colour < colours.end; ++colour) {
        const float gain = target_.gain[c] * (makes_grey ? luma_weights[colour] : 1);
        for (Index i = 0; i < rows.size(); ++i, ++count) {
          terms[count] = levels[i] + colour * stride_;
          weights[count] = shares[i] * gain;
        }
      }
      conversion_.table_.blend(terms, weights, count, sums, placed_.x.covered.size());
    }
  }

  void store(Index y) const {
    const Index width = target_.width;
    if (!target_.interleaved) {
      for (Index c = 0; c < target_.channels; ++c)
        narrow(staged_ + c * stride_, (c * target_.height + y) * width, width);
    } else if (target_.type == DataType::float32) {
      conversion_.kernels_.interleave(staged_, stride_, reinterpret_cast<float*>(item_) + y * 3 * width,
                                      width);
    } else {
      conversion_.kernels_.interleave(staged_, stride_, staged_ + 3 * stride_, width);
      narrow(staged_ + 3 * stride_, y * 3 * width, 3 * width);
    }
  }

  void narrow(const float* from, Index element, Index count) const {
    if (target_.type != DataType::float16) {
      const float lowest = target_.type == DataType::int8 ? -128 : 0;
      conversion_.kernels_.to_bytes(from, lowest, reinterpret_cast<std::uint8_t*>(item_) + element, count);
      return;
    }
    Half* to = reinterpret_cast<Half*>(item_) + element;
    if (const auto to_halves = conversion_.table_.arrays.to_halves) return to_halves(from, to, count);
    for (Index i = 0; i < count; ++i) to[i] = Half{Float16<10>(from[i]).bits};
  }

  const Conversion& conversion_;
  const Target& target_;
  const FramePixels& pixels_;
  const Placements& placed_;
  std::byte* item_;
  Index stride_;
  Index ring_rows_;
  float* staged_;
  float* ring_;
  RowResizer::Gathered gathered_;
  std::array<Index, most_ring_rows> held_{};  ///< the row of the crop in each slot of the ring
};

Conversion::Conversion(Target target, const FrameOptions& frame_options, const Options& options)
    : target_(std::move(target)),
      options_(frame_options),
      table_(select_kernels(options.isa)),
      kernels_(frame_kernels(table_)),
      resizer_(kernels_, target_.width, target_.channels == 1),
      stride_(round_up(target_.width, RowTaps::block)),
      ones_(static_cast<std::size_t>(target_.width), 1),
      threads_(options) {
  reserve(ring_rows_for({}));
}

void Conversion::reserve(Index ring_rows) {
  const auto bytes = static_cast<std::size_t>(
      checked_product({staging_rows + ring_rows, 3, stride_, sizeof(float)}) + resizer_.gathered_bytes());
  if (bytes <= workers_.scratch_bytes()) return;
  workers_ = Workers(threads_, bytes);
  // Kernels compute on what lies past the last column, so it must have been written.
  std::memset(workers_.scratch(0), 0, workers_.scratch_bytes() * static_cast<std::size_t>(workers_.count()));
}

FrameMapping Conversion::run(const Frame& frame, std::byte* item) {
  const FramePixels pixels(frame);
  const Placements placed = place(pixels.crop, target_.width, target_.height, options_);
  const auto& [x, y] = placed;
  resizer_.prepare(frame, pixels, x);
  reserve(ring_rows_for(y));

  const double rows_read = std::min(y.step, 2 * y.radius);
  const double cycles =
      static_cast<double>(target_.width) * (1 + rows_read * static_cast<double>(resizer_.taps()));
  workers_.parallel_for(target_.height, cycles, [&](Range rows, int worker) {
    Band band(*this, pixels, placed, item, worker);
    for (Index row = rows.begin; row < rows.end; ++row) band.write_row(row);
  });
  return {.x_scale = x.step,
          .y_scale = y.step,
          .x_offset = static_cast<double>(pixels.crop.x) + x.skipped * x.step,
          .y_offset = static_cast<double>(pixels.crop.y) + y.skipped * y.step};
}

}  // namespace tilefold::camera
