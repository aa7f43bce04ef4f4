#pragma once

#include <algorithm>

#include "ops/invoke.hpp"

namespace tilefold {

/// Frees each constant once its last reader is folded, so that a long chain holds few at a time.
class ConstantFolder {
 public:
  ConstantFolder(Graph& graph, Environment& environment)
      : graph_(graph), environment_(environment), uses_(Links(graph).uses) {}

  /// Computes the node if all its inputs are constant, and leaves it without outputs.
  bool fold(Node& node, const Operands& operands) {
    if (std::ranges::any_of(operands.inputs,
                            [](const Value* input) { return input != nullptr && !input->constant; }))
      return false;
    if (!evaluate(node, operands, environment_)) return false;
    for (const ValueId id : node.inputs) {
      if (id != no_value && --uses_[id] == 0) graph_.values[id].constant.reset();
    }
    node.outputs.clear();
    return true;
  }

  /// For a node that is new to the graph.
  void count_uses(const Node& node) {
    uses_.resize(graph_.values.size());
    for (const ValueId id : node.inputs) {
      if (id != no_value) ++uses_[id];
    }
  }

  /// Keeps the node's outputs, should they become constant, for readers that are yet to be made.
  void keep_outputs(const Node& node) {
    uses_.resize(graph_.values.size());
    for (const ValueId id : node.outputs) ++uses_[id];
  }

 private:
  Graph& graph_;
  Environment& environment_;
  std::vector<std::size_t> uses_;
};

}  // namespace tilefold
