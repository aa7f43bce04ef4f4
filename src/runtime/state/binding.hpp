// What `LoadOptions` changes in a model that is run a step at a time.
#pragma once

#include <tilefold/options.hpp>

#include "graph/graph.hpp"

namespace tilefold {

/// Gives the ports their roles, and orders them by those.
void bind_state(Graph& graph, const LoadOptions& options);

/// Cuts these outputs to their last position, before the product that makes each. Constants must be folded.
void keep_last_positions(Graph& graph, const std::vector<std::string>& outputs);

}  // namespace tilefold
