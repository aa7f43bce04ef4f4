// How SplitToSequence cuts its input, for both the operator and the pass that replaces it.
#pragma once

#include "ops/context.hpp"

namespace tilefold {

struct SequenceParts {
  std::size_t axis = 0;
  std::vector<Index> sizes;
  bool drops_axis = false;

  [[nodiscard]] Shape shape_of(Shape whole, Index size) const;
};

/// Throws `NeedsData` if the sizes are not constant.
SequenceParts read_sequence_parts(OpContext& op);

}  // namespace tilefold
