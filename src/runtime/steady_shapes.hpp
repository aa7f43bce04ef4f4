// A decoder is planned again for every token, yet only the shapes around its cache change. Most of its nodes
// are arithmetic on the other shapes, which is folded here once, on the guess that they will stay as they
// are.
#pragma once

#include <memory>
#include <vector>

#include "graph/graph.hpp"
#include "ops/environment.hpp"

namespace tilefold {

struct SteadyShapes {
  /// The inputs of the Shape nodes that have been folded, and the shapes that they were taken to have.
  std::vector<ValueId> values;
  std::vector<Shape> shapes;
  /// The rest of the model, with its values numbered as before. `values` follow its own outputs, so that
  /// their shapes are still worked out.
  Graph graph;

  /// For a copy of `graph` that has its shapes. If the guess was right, drops the added outputs.
  bool confirm(Graph& shaped) const;
};

/// Guesses that the shapes on which two plans of `model` agree will stay. Gives `used`, which may be null, if
/// that made the same guess, and null if there is nothing to fold.
std::shared_ptr<const SteadyShapes> guess_steady_shapes(const Graph& model, const Graph& before,
                                                        const Graph& now,
                                                        std::shared_ptr<const SteadyShapes> used,
                                                        Environment& environment);

}  // namespace tilefold
