// Turns a layer between dequantized operands into integer arithmetic, as shapes are inferred.
#pragma once

#include <map>

#include "ops/context.hpp"
#include "ops/environment.hpp"

namespace tilefold {

class IntegerLayers {
 public:
  IntegerLayers(Graph& graph, Environment& environment) : graph_(graph), environment_(environment) {}

  /// Takes note of a DequantizeLinear that has its traits.
  void remember(const Node& node);

  /// The same layer on the bytes behind its operands, with its traits; nothing if it must run in float.
  std::optional<Node> lowered(const Node& layer);

 private:
  [[nodiscard]] const Node* dequantizer(const Node& layer, std::size_t input) const;

  Graph& graph_;
  Environment& environment_;
  std::map<ValueId, Node> dequantizers_;
};

}  // namespace tilefold
