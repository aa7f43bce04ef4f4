#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ops/environment.hpp"
#include "ops/invoke.hpp"

namespace tilefold {

/// Rewrites nodes to compute in float32, between casts. Later nodes read a value's float32 twin in its place,
/// so only the casts at the graph's edges remain.
class Float32Rewriter {
 public:
  /// New nodes are appended to `nodes`, with their shapes and traits.
  Float32Rewriter(Graph& graph, std::vector<Node>& nodes, Environment& environment)
      : graph_(graph), nodes_(nodes), environment_(environment) {}

  /// Appends what replaces a described node, if it lacks float32 or gains by it.
  bool rewrite(const Node& node, Description::Lack lacked);

 private:
  /// Whether a node that could take its 16-bit inputs as they are is better off with float32.
  [[nodiscard]] bool helps(const Node& node) const;
  /// Which input holds weights or scales that the operator may be able to take in 16 bits.
  [[nodiscard]] std::optional<std::size_t> half_weights_of(const Node& node) const;
  ValueId twin_of(ValueId id);
  void add_cast(ValueId from, ValueId to, DataType type);

  Graph& graph_;
  std::vector<Node>& nodes_;
  Environment& environment_;
  std::map<ValueId, ValueId> twins_;
};

}  // namespace tilefold
