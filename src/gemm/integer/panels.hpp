#pragma once

#include "conv/integer/direct.hpp"

namespace tilefold {

/// A layer's 8-bit weights, signed and laid out as `IntegerBlock::b`, a panel after another.
///
/// The depth is cut into segments that lie together in an image: the rows of the filter, or its single taps
/// where it is dilated. Zeros fill each out to whole groups.
class IntegerPanels {
 public:
  IntegerPanels(const IntegerKernel& kernel, const ConvShape& shape);

  void pack(const IntegerWeights& weights);

  [[nodiscard]] Index segments() const { return shape_.taps() / segment_taps_; }
  [[nodiscard]] Index segment_taps() const { return segment_taps_; }
  /// Groups in a segment.
  [[nodiscard]] Index steps() const { return ceil_div(segment_taps_ * shape_.group_inputs(), kernel_.group); }
  [[nodiscard]] Index depth() const { return segments() * steps() * kernel_.group; }
  [[nodiscard]] std::size_t bytes() const {
    return sums_offset_ + shape_.out_channels * sizeof(std::int32_t);
  }

  /// `column` counts within the group, and starts a panel.
  [[nodiscard]] const std::int8_t* panel(Index group, Index column) const {
    return packed_->data<std::int8_t>() + (group * width_ + column) * depth();
  }
  /// For each output channel, the sum of its weights less their zero point.
  [[nodiscard]] const std::vector<std::uint32_t>& column_sums() const { return column_sums_; }
  /// Of the packed weights. Empty if all are 0, as they usually are.
  [[nodiscard]] const std::vector<std::int32_t>& zero_points() const { return zero_points_; }
  /// With zero points: a panel one vector wide, whose first column sums a row of A.
  [[nodiscard]] const std::int8_t* ones() const { return ones_.data(); }

 private:
  /// Writes one column of a panel that is `width` wide, and returns its sum.
  std::uint32_t pack_column(const std::uint8_t* from, Index input_stride, Index tap_stride, std::uint8_t flip,
                            Index width, std::int8_t* to) const;

  const IntegerKernel& kernel_;
  ConvShape shape_;
  Index segment_taps_;
  Index width_;
  std::size_t sums_offset_;
  PackedWeights packed_;
  std::vector<std::uint32_t> column_sums_;
  std::vector<std::int32_t> zero_points_;
  std::vector<std::int8_t> ones_;
};

}  // namespace tilefold
