// The three ways to call a node's operator. Each throws an `Error` that names the node.
#pragma once

#include "ops/context.hpp"

namespace tilefold {

struct Description {
  /// What the operator lacked: the contents of an input that is not constant, or its floats as float32.
  enum class Lack : std::uint8_t { nothing, data, float32 } lacks = Lack::nothing;
  Traits traits{};
};

/// Sets the outputs' types and shapes. If the operator lacks something, they may or may not be set, and the
/// traits are empty.
Description describe(const Node& node, const Operands& operands, Environment& environment);

struct Prepared {
  Kernel kernel;  ///< empty if there is nothing to do
  KernelInfo info;
};

/// For a node whose operands have their final strides.
Prepared prepare(const Node& node, const Operands& operands, Environment& environment);

/// Describes, prepares and runs a node whose inputs are all constant, and makes its outputs constant. This
/// serves both constant folding and deferred nodes. An output may share its input's bytes. Returns false for
/// a node that only a running session can compute, such as a random one.
bool evaluate(const Node& node, const Operands& operands, Environment& environment);

}  // namespace tilefold
