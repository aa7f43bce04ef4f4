#pragma once

#include <algorithm>

#include "ops/engines/reducer.hpp"

namespace tilefold::ops {

/// Sets the output of a reduction of input 0. Returns the output's stride along each axis of the input.
inline Strides set_reduced_output(OpContext& op, DataType type, const AxisOrder& axes, bool keep_axes) {
  const Value& input = op.input(0);
  AxisOrder remaining = planar_order(input.rank());
  if (!keep_axes)
    std::erase_if(remaining, [&](std::size_t axis) { return std::ranges::count(axes, axis) > 0; });
  op.set_output(type, permuted({without_axes(input.shape, axes), input.strides}, remaining).shape);
  Strides strides(input.rank());
  for (std::size_t i = 0; !op.shapes_only() && i < remaining.size(); ++i)
    strides[remaining[i]] = op.output().strides[i];
  return strides;
}

}  // namespace tilefold::ops
