// Nodes whose operator the application implements.
#pragma once

#include <memory>

#include <tilefold/custom_operator.hpp>

#include "core/build.hpp"
#include "graph/graph.hpp"

namespace tilefold {

/// The `parameters` of such a node.
using SharedOperator = std::shared_ptr<const CustomOperator>;

/// Null for any other node.
inline const SharedOperator* custom_operator_of(const Node& node) {
  return has_custom_operators ? std::any_cast<SharedOperator>(&node.parameters) : nullptr;
}

}  // namespace tilefold
