// For passes that replace one node with several, its *parts*. What they add takes that node's name.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.hpp"

namespace tilefold {

ValueId add_constant(Graph& graph, const std::string& name, Tensor tensor);
/// A constant of int64 with one axis.
ValueId add_list(Graph& graph, const std::string& name, const Shape& values);

/// Appends a node of ONNX's own operator `op` to `parts`, and returns its output, which is a new value.
ValueId add_part(Graph& graph, std::vector<Node>& parts, const std::string& name, const char* op,
                 std::vector<ValueId> inputs, std::vector<Attribute> attributes = {});

/// Appends the parts of a node to the graph's own nodes.
class Decomposition {
 public:
  Decomposition(Graph& graph, Node whole) : graph_(graph), whole_(std::move(whole)) {}

 protected:
  [[nodiscard]] ValueId input(std::size_t index) const { return whole_.input(index); }

  ValueId add(const char* op, std::initializer_list<ValueId> inputs, std::vector<Attribute> attributes = {});
  ValueId constant(Tensor tensor) { return add_constant(graph_, whole_.name, std::move(tensor)); }
  ValueId list(const Shape& values) { return add_list(graph_, whole_.name, values); }
  ValueId cast(ValueId id, DataType type);
  ValueId as_float(ValueId id) { return cast(id, DataType::float32); }

  Graph& graph_;
  Node whole_;
};

}  // namespace tilefold
