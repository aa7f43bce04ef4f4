// The three ways to call a node's operator. Each throws an `Error` that names the node.
#pragma once

#include <optional>
#include <vector>

#include "ops/context.hpp"

namespace tilefold {

/// Sets the outputs' types and shapes. Gives nothing if the operator needs data that is not constant; the
/// outputs may be set even so. May throw `NeedsFloat32`.
std::optional<Traits> describe(const Node& node, const Operands& operands, Environment& environment);

struct Prepared {
  Kernel kernel;  ///< empty if there is nothing to do
  KernelInfo info;
};

/// For a node whose operands have their final strides.
Prepared prepare(const Node& node, const Operands& operands, Environment& environment);

/// Describes, prepares and runs a node whose inputs are all constant, and makes its outputs constant. This
/// serves both constant folding and deferred nodes. An output may share its input's bytes.
void evaluate(const Node& node, const Operands& operands, Environment& environment);

}  // namespace tilefold
