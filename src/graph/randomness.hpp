#pragma once

#include "core/build.hpp"
#include "graph/graph.hpp"

namespace tilefold {

/// Whether the node itself, apart from its bodies, may draw random numbers. A deferred node has no traits
/// yet, so its operator's name counts too.
inline bool may_be_random(const Node& node) {
  return node.traits.random || node.op.starts_with("Random") || lists("Bernoulli,Multinomial,", node.op) ||
         (node.op == "Dropout" && node.input(2) != no_value);
}

}  // namespace tilefold
