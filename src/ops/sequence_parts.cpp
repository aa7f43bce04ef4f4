#include "ops/sequence_parts.hpp"

#include <algorithm>

#include "core/memory_account.hpp"
#include "ops/engines/staging.hpp"

namespace tilefold {

Shape SequenceParts::shape_of(Shape whole, Index size) const {
  whole[axis] = size;
  if (drops_axis) whole.erase(whole.begin() + static_cast<Index>(axis));
  return whole;
}

SequenceParts read_sequence_parts(OpContext& op) {
  SequenceParts parts;
  parts.axis = resolve_axis(op.integer("axis", 0), op.input(0).rank());
  const bool keeps_axis = op.flag("keepdims", true);
  const Index length = op.input(0).shape[parts.axis];
  if (op.has_input(1) && op.input(1).rank() > 0) {
    require_rank(op.input(1), 1, 1);
    parts.sizes = op.constant_integers(1);
    Index left = length;
    const auto fits = [&](Index size) { return size >= 0 && (left -= size) >= 0; };
    require(std::ranges::all_of(parts.sizes, fits) && left == 0, "cannot split ", length, " as ",
            parts.sizes);
    return parts;
  }
  const Index size = op.has_input(1) ? constant_integer(op, 1) : 1;
  require(size > 0, "cannot split into parts of ", size);
  // ONNX ignores 'keepdims' beside a size, but PyTorch writes `unbind` so, and ONNX Runtime then heeds it.
  parts.drops_axis = !keeps_axis && size == 1;
  require_room(ceil_div(length, size), sizeof(Tensor));
  for (Index start = 0; start < length; start += size) parts.sizes.push_back(std::min(size, length - start));
  return parts;
}

}  // namespace tilefold
