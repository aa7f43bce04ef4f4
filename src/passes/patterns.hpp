// Questions about how a value was computed, for passes that recognise decomposed layers.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "graph/graph.hpp"

namespace tilefold {

/// c[0] + c[1] x + c[2] x² + c[3] x³
using Cubic = std::array<double, 4>;

/// Deferred nodes match nothing, and formulas are found only once the graph has been simplified.
class Patterns {
 public:
  explicit Patterns(Graph& graph) : graph_(graph), links_(graph) {}

  [[nodiscard]] const Value& value(ValueId id) const { return graph_.values[id]; }
  [[nodiscard]] const Shape& shape(ValueId id) const { return value(id).shape; }
  [[nodiscard]] std::size_t uses(ValueId id) const { return links_.uses[id]; }
  [[nodiscard]] std::size_t position(ValueId id) const { return links_.producer[id]; }

  /// The node that makes a value, or null. With `op`, only a node of that operator.
  [[nodiscard]] Node* producer(ValueId id, std::string_view op = {}) const;
  /// The same, for a value that is used only once.
  [[nodiscard]] Node* sole_producer(ValueId id, std::string_view op = {}) const;
  /// The one-instruction formula that makes a value which is used only once.
  [[nodiscard]] const Node* sole_step(ValueId id) const;
  /// The same, if its operator is `op`.
  [[nodiscard]] const Node* sole_step(ValueId id, BinaryOp op) const;

  /// The input of the node that makes a value, if that node changes only the shape.
  [[nodiscard]] std::optional<ValueId> before_reshape(ValueId id) const;

  /// The number in a float32 constant of one element.
  [[nodiscard]] std::optional<double> scalar(ValueId id) const;
  /// The value as a function of `x`, if a few steps of arithmetic with scalars make it so.
  [[nodiscard]] std::optional<Cubic> polynomial(ValueId id, ValueId x, int steps = 6) const;

 private:
  Graph& graph_;
  Links links_;
};

/// Null if there is no node, or it has another kind.
template <class Kind>
const Kind* kind_of(const Node* node) {
  return node != nullptr ? node->traits.as<Kind>() : nullptr;
}

/// Whether a node is the one-instruction formula `op`.
bool is_step(const Node& node, BinaryOp op);

/// A node's two inputs, in both orders.
std::array<std::pair<ValueId, ValueId>, 2> either_order(const Node& node);

/// Gives a node of `kind::Elementwise` its `Node::formula`. It then has one input for each term that the
/// formula reads, and no other.
void adopt_formula(Graph& graph, Node& node);

/// Puts a producer that has absorbed `node` in its place, where all of `node`'s inputs are ready.
void take_place_of(Node& node, Node& producer);

/// Lets `Fuser::visit` change each node in turn.
template <class Fuser>
void fuse_with(Graph& graph) {
  Fuser fuser(graph);
  for (Node& node : graph.nodes) fuser.visit(node);
  remove_dead_nodes(graph);
}

/// Makes `node` an internal operator, which no file can name.
void make_internal(Node& node, std::string_view op, std::vector<ValueId> inputs, std::any parameters = {});

}  // namespace tilefold
