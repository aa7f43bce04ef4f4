// A picture in blocks of 8x8 pixels, and how much each block differs between two frames.
#pragma once

#include <span>

#include "reuse/pixels.hpp"

namespace tilefold {

/// All are means over the channels.
struct BlockChange {
  float energy = 0;  ///< the mean squared difference
  float shift = 0;   ///< the square of the mean difference
  float mean = 0;    ///< that difference itself
};

/// Blocks are numbered by image, row and column. Where a side is no multiple of 8, its last block overlaps
/// the one before, so that all are whole.
class Blocks {
 public:
  static constexpr Index side = 8;
  static constexpr Index area = side * side;
  static constexpr Index most_channels = 4;

  /// Which of a block's lines are compared.
  enum class Lines : std::uint8_t { all, even, odd };

  /// For dense pictures, planar or channels-last, of at least one block.
  Blocks(const KernelTable& kernels, const Pixels& pixels, Index height, Index width);

  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] Index across() const { return ceil_div(width_, side); }
  [[nodiscard]] Index down() const { return ceil_div(height_, side); }  ///< in one image
  [[nodiscard]] Index count() const { return images_ * down() * across(); }
  [[nodiscard]] Index channels() const { return planes_ * interleaved_; }
  /// Of one block's copy.
  [[nodiscard]] Index bytes() const { return area * channels() * element_bytes_; }

  /// The pixels in one line of consecutive blocks, which lie in one row.
  [[nodiscard]] Range pixels_of(Range blocks, Index line) const;

  /// Compares a row of blocks, counted through all images.
  void compare_row(const std::byte* a, const std::byte* b, Index row, Lines lines,
                   BlockChange* changes) const;
  /// Copies blocks into a *strip*: a picture of its own, in which they lie side by side.
  void gather(const std::byte* picture, std::span<const Index> blocks, std::byte* strip) const;
  void compare_strips(const std::byte* a, const std::byte* b, std::span<BlockChange> changes) const;

 private:
  /// Bytes to a block's first element in the first plane.
  [[nodiscard]] Index offset_of(Index block) const;
  /// Adds one plane's part in the changes of blocks that lie side by side.
  void add_changes(const std::byte* a, const std::byte* b, Index line_elements, Lines lines,
                   std::span<BlockChange> changes) const;

  const KernelTable* kernels_;
  DataType type_;
  Index element_bytes_;
  Index images_;
  Index height_;
  Index width_;
  Index interleaved_;  ///< the channels in a plane
  Index planes_;
};

}  // namespace tilefold
