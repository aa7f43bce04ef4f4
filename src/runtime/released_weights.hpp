// Letting go of weights once they have been packed.
#pragma once

#include "graph/graph.hpp"

namespace tilefold {

/// For a node that has just packed its weights: those in a mapped file stop being resident.
void evict_packed_inputs(const Graph& graph, const Node& node);

/// Before kernels are prepared. Copies any weights that the reader left unaligned, but that a fused node is
/// now to read in place.
void align_needed_constants(Graph& graph);

/// For `Options::release_weights`, before kernels are prepared. Copies each constant that a run may read, so
/// that none lies in the model's file or in the caller's bytes.
void copy_needed_constants(Graph& graph);

/// Comes after. Empties the other constants, of which the kernels have packed copies.
void drop_packed_constants(Graph& graph);

}  // namespace tilefold
