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

/// The fewest nested loops that visit a shape in several operands at once, in the memory order of the first.
class Loops {
 public:
  Loops(const Shape& shape, const std::vector<Strides>& operands);

  /// Makes rows of the outer loop along which the operand is contiguous. False if there is none.
  bool take_rows_from(std::size_t operand);
  /// Limits the size of a box.
  void cut(Index most_columns, Index most_elements);

  /// The number of loops of more than one step.
  [[nodiscard]] std::size_t depth() const;
  [[nodiscard]] Index rows() const { return inner(1).size; }
  [[nodiscard]] Index columns() const { return inner(0).size; }
  [[nodiscard]] Steps steps(std::size_t operand) const {
    return {inner(2).strides[operand], inner(1).strides[operand], inner(0).strides[operand]};
  }
  /// Of one row of a box.
  [[nodiscard]] Index offset(std::size_t operand, const LoopBox& box, Index plane = 0, Index row = 0) const;

  /// May leave out pixels of the first operand that are not wanted.
  void for_each(const Workers& workers, double cycles_per_element,
                FunctionRef<void(const LoopBox&, int worker)> visit, WantedPixels wanted = {}) const;
  /// Visits boxes of one row, on the calling thread, so `visit` may throw.
  void for_each_row(FunctionRef<void(const LoopBox&)> visit) const;

 private:
  struct Loop {
    Index size = 1;
    Index block = 1;
    Strides strides;
  };

  [[nodiscard]] const Loop& inner(std::size_t level) const { return loops_[loops_.size() - 1 - level]; }
  [[nodiscard]] Index box_count() const;
  [[nodiscard]] LoopBox box_at(Index index) const;
  void for_each_wanted_part(const LoopBox& box, WantedPixels wanted,
                            FunctionRef<void(const LoopBox&)> visit) const;

  std::vector<Loop> loops_;  ///< outermost first, and at least three
};

}  // namespace tilefold
