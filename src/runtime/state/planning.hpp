// Plans in which key-value caches lie in place, and which therefore serve every length of those.
//
// An exported decoder works out masks, lengths and perhaps positions from the shape of its caches. Its graph
// is given its shapes for one length, which folds all that, and each attention then takes over its cache. The
// result serves every length if nothing else is left that depends on the length, which is checked by making
// it for the shortest and the longest.
#pragma once

#include "ops/environment.hpp"
#include "runtime/program.hpp"

namespace tilefold {

/// What `Options::context` stands for. Throws if it is out of range.
Index context_of(const Options& options);

/// The positions that a run adds, by the shape of its first input; -1 if that has no axis for them.
inline Index new_positions(const Shape& first_input) { return first_input.size() > 1 ? first_input[1] : -1; }

Tensor ones(DataType type, const Shape& shape);

/// Sizes the caches and the mask for a run that follows so many positions.
void set_positions(const Graph& model, Index past, InputShapes& shapes);

/// Finds out whether the model's caches can lie in place.
InPlaceCaches examine_caches(const Graph& model, const InputShapes& shapes, Environment& environment);

/// As `with_shapes`, for a model whose caches can. Its caches and its mask give way to a store and a
/// position.
Graph with_caches_in_place(const Graph& model, const InputShapes& shapes, const InPlaceCaches& caches,
                           Environment& environment);

}  // namespace tilefold
