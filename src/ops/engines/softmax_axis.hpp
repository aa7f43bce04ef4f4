#pragma once

#include "ops/engines/staging.hpp"

namespace tilefold {

/// Reads the axis of Softmax and its kin. Before opset 13, the axis and all that follow it count as one.
inline Lines softmax_axis(OpContext& op) {
  const Value& input = op.input(0);
  const std::size_t axis = resolve_axis(op.integer("axis", op.opset() < 13 ? 1 : -1), input.rank());
  return {input.shape, axis, op.opset() < 13 ? input.rank() : axis + 1};
}

}  // namespace tilefold
