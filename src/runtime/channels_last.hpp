#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace tilefold {

/// Moves axis 1 of the named inputs and outputs to the end. The transposes that it adds become strides in a
/// plan. Throws if a name is not a port's, or the port does not declare three axes or more.
void expose_channels_last(Graph& graph, const std::vector<std::string>& names);

}  // namespace tilefold
