// Rewriters that give the nodes to take one node's place, or none if they do not apply.
#pragma once

#include "graph/graph.hpp"

namespace tilefold {

/// For an If whose condition is constant. A malformed one is left for its operator to report.
std::vector<Node> inline_known_branch(Graph& graph, const Node& node);

/// For a Resize that interpolates bytes: the nodes do so in float, and round.
std::vector<Node> interpolate_in_float(Graph& graph, const Node& node);

/// A ConvTranspose that only enlarges, into too few channels to fill a vector, is a 1x1 Conv and a
/// DepthToSpace.
std::vector<Node> enlarge_by_shuffling(Graph& graph, const Node& node);

}  // namespace tilefold
