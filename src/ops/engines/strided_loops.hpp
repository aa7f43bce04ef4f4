#pragma once

#include <array>
#include <vector>

#include "core/parallel.hpp"
#include "graph/view.hpp"
#include "ops/context.hpp"

namespace tilefold {

/// A box in the three innermost loops: the unit of work, large enough to hide the index arithmetic.
struct LoopBox {
  std::array<Index, 2 * max_rank> start;  ///< in every loop; a view may split each axis in two
  Index planes;
  Index rows;
  Index columns;
};

/// An operand's strides in the three innermost loops.
struct Steps {
  Index plane = 0;
  Index row = 0;
  Index column = 0;
};

/// Which axes of a shape are the rows and the columns of images. Axis 0 is the batch.
struct PixelAxes {
  std::optional<std::size_t> y;
  std::size_t x;

  /// The last two. Nothing for a value with fewer than three axes.
  static std::optional<PixelAxes> of(const View& image);
};

/// That of an input of the same size as this output, which is read pixel for pixel.
Footprint pixelwise_footprint(const View& image);

/// As `Workers::parallel_for`, for a task that may throw, and that can be repeated. If it throws, all the
/// work is done again on the calling thread, which then meets the first error.
void parallel_for_checked(const Workers& workers, Index items, double cycles_per_item,
                          FunctionRef<void(Range, int worker)> task);

/// The fewest nested loops that visit a shape in several operands at once, in the memory order of the first.
class Loops {
 public:
  /// With `pixel_axes`, they can visit a region.
  Loops(const Shape& shape, const std::vector<Strides>& operands, std::optional<PixelAxes> pixel_axes = {});

  /// Makes rows of the outer loop along which the operand is contiguous. False if there is none.
  bool take_rows_from(std::size_t operand);
  /// Makes columns of the longest loop, if the innermost is too short for vectors.
  void avoid_short_rows();
  /// Limits the size of a box.
  void cut(Index most_columns, Index most_elements);

  [[nodiscard]] Index rows() const { return inner(1).size; }
  [[nodiscard]] Index columns() const { return inner(0).size; }
  [[nodiscard]] Steps steps(std::size_t operand) const {
    return {inner(2).strides[operand], inner(1).strides[operand], inner(0).strides[operand]};
  }
  /// Of one row of a box.
  [[nodiscard]] Index offset(std::size_t operand, const LoopBox& box, Index plane = 0, Index row = 0) const;
  /// Whole rows, counted through all the outer loops.
  [[nodiscard]] Index row_count() const;
  [[nodiscard]] Index row_offset(std::size_t operand, Index row) const;

  /// `visit` may throw, as in `parallel_for_checked`.
  void for_each(const Workers& workers, double cycles_per_element,
                FunctionRef<void(const LoopBox&, int worker)> visit, const Region& region = {}) const;
  /// Visits boxes of one row, on the calling thread.
  void for_each_row(FunctionRef<void(const LoopBox&)> visit, const Region& region = {}) const;

 private:
  struct Loop {
    Index size = 1;
    Index block = 1;
    Strides strides;
    /// Its steps for each image, row and pixel; 0 where it does not run along that axis.
    Index per_image = 0;
    Index per_row = 0;
    Index per_pixel = 0;

    [[nodiscard]] Range steps_in(const Region& region) const;
  };

  [[nodiscard]] const Loop& inner(std::size_t level) const { return loops_[loops_.size() - 1 - level]; }
  [[nodiscard]] Index box_count(const Region& region) const;
  [[nodiscard]] LoopBox box_at(Index index, const Region& region) const;
  void for_each_marked_part(LoopBox box, const std::uint8_t* marks,
                            FunctionRef<void(const LoopBox&)> visit) const;

  std::vector<Loop> loops_;  ///< outermost first, and at least three
  Index pixels_ = 0;
};

}  // namespace tilefold
