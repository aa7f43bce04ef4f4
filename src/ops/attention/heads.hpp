#pragma once

#include "core/error.hpp"
#include "core/function_ref.hpp"
#include "graph/view.hpp"
#include "microkernels/table.hpp"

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

/// Heads that lie in an input, from the view's offset on.
struct Heads {
  std::size_t input;
  View view;
};

/// `count` heads of `features` each, from column `first` of a planar [batch, positions, columns].
inline View heads_from(const Shape& shape, Index first, Index count, Index features) {
  return {{shape[0], count, shape[1], features}, {shape[1] * shape[2], features, shape[2], 1}, first};
}

/// Changes a copy of some of a head's rows before they are used, as a bias or a rotary embedding does.
using ReviseRows = FunctionRef<void(Index batch, Index head, Index first_row, const Block& rows)>;

}  // namespace tilefold
