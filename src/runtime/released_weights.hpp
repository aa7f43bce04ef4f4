// Cutting a plan loose from its model, for `Options::release_weights`.
#pragma once

#include "graph/graph.hpp"

namespace tilefold {

/// Comes before kernels are prepared. Copies each constant that a run may read, so that none lies in the
/// model's file or in the caller's bytes.
void copy_needed_constants(Graph& graph);

/// Comes after. Empties the other constants, of which the kernels have packed copies.
void drop_packed_constants(Graph& graph);

}  // namespace tilefold
