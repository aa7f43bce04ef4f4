#pragma once

#include "ops/recurrent/cells.hpp"

namespace tilefold::ops {

namespace recurrent_input {
enum Slot : std::uint8_t { x, w, r, b, sequence_lengths, initial_hidden, initial_cell, peepholes };
}

/// A layer that is ready to run.
struct Recurrence {
  Index steps = 0;
  Index batch = 0;
  Index inputs = 0;
  Index size = 0;
  Index directions = 1;
  bool reversed = false;  ///< of the first direction
  bool batch_first = false;
  std::vector<Cell> cells{};
  /// Steps whose inputs are multiplied together.
  Index chunk = 1;
  /// Floats at the start of a worker's scratch, which the products use.
  Index reserved = 0;

  [[nodiscard]] Shape ordered(Index other, Index last) const {
    return batch_first ? Shape{batch, other, last} : Shape{other, batch, last};
  }
  /// The row of a batch item in a tensor of that shape, at `index` of `count` along the other axis.
  [[nodiscard]] Index row_of(Index index, Index count, Index item) const {
    return batch_first ? item * count + index : index * batch + item;
  }
  /// Each item's steps, or null if all have every step. Throws if one is out of range.
  [[nodiscard]] const std::int32_t* lengths(const RunContext& run) const;
};

/// For a layer whose cells have their functions but no weights, as it reads those when it runs.
Kernel recur_in_double(OpContext& op, const Recurrence& layer);

}  // namespace tilefold::ops
