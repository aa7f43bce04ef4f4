// A step such as Floor or a comparison turns a change in the last bit of its input into a whole step of its
// output. Rewrites that round differently must therefore keep away from the values that reach one.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace tilefold {

/// Whether the node is such a step, or has one in a body.
bool is_discontinuous(const Node& node);

/// Whether the node is a convolution or matrix product whose weights make it sum exactly.
bool is_exact_layer(const Graph& graph, const Node& node);

/// For each value, whether it reaches such a step, an integer output or the end of a body by a path that has
/// no inexact layer. After one, the last bits depend on the order of a sum, which ONNX leaves open, and so no
/// model can rely on them.
std::vector<bool> find_fragile_values(const Graph& graph);

}  // namespace tilefold
