#pragma once

#include "core/build.hpp"
#include "ops/context.hpp"

namespace tilefold {

inline constexpr bool has_trees =
    keeps("TreeEnsemble") || keeps("TreeEnsembleClassifier") || keeps("TreeEnsembleRegressor");

/// Replaces the attributes of each tree ensemble by its compiled form, which all plans then share. Otherwise
/// each new batch size would copy and compile them again. A malformed node is left for planning to report.
void compile_trees(Graph& graph, Environment& environment);

}  // namespace tilefold
