// If, Loop and Scan. Their nodes are always deferred, and run through `ControlFlow`. Their operator functions
// only infer output shapes where they can, so that the nodes after them stay static.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ops/bodies.hpp"
#include "ops/context.hpp"

namespace tilefold::ops {

/// These read only the node and its attributes.
std::unique_ptr<ControlFlow> make_branch(OpContext& op);
std::unique_ptr<ControlFlow> make_loop(OpContext& op);
std::unique_ptr<ControlFlow> make_scan(OpContext& op);

/// Those that are not captures.
inline std::size_t own_inputs(const Node& node) { return node.inputs.size() - node.captured; }

/// Throws unless the attribute is a graph with so many inputs and outputs.
Body read_body(OpContext& op, std::string_view name, std::size_t inputs, std::size_t least_outputs);

/// Throws `NeedsData` while a model loads.
Bodies& bodies(const OpContext& op);

/// The node's inputs without their bytes.
std::vector<Tensor> blank_inputs(const OpContext& op);

/// The outputs of a body that stands alone, with their shapes. Nothing if inference fails, as that is an
/// error only if the body runs.
std::optional<std::vector<Value>> infer_outputs(const OpContext& op, Graph body);

/// Throws unless it is one bool.
bool truth_of(const Tensor& condition);

}  // namespace tilefold::ops
