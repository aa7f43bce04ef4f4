#pragma once

#include "graph/graph.hpp"

namespace tilefold {

/// ONNX does not align tensors in its files. This copies those of a graph that are not aligned, except for
/// float weights that only packing will read. The graphs nested in it must have had their turn.
void align_constants(Graph& graph);

}  // namespace tilefold
