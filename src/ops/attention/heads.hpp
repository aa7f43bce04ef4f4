#pragma once

#include "core/error.hpp"
#include "graph/view.hpp"

namespace tilefold {

/// As [batch, heads, positions, features], from that or from [batch, positions, heads * features].
inline View split_heads(const View& view, Index heads) {
  if (view.rank() == 4) return {view.shape, view.strides};
  require(view.rank() == 3, "an input must have 3 or 4 axes, but is ", view.shape);
  require(heads > 0 && view.shape[2] % heads == 0, "cannot split ", view.shape, " into ", heads, " heads");
  const Index features = view.shape[2] / heads;
  return {{view.shape[0], heads, view.shape[1], features},
          {view.strides[0], features * view.strides[2], view.strides[1], view.strides[2]}};
}

}  // namespace tilefold
