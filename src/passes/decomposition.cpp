#include "passes/decomposition.hpp"

#include "graph/nesting.hpp"

namespace tilefold {

ValueId add_constant(Graph& graph, const std::string& name, Tensor tensor) {
  const ValueId id = graph.add_value(name);
  graph.values[id].set_constant(std::move(tensor));
  return id;
}

ValueId add_list(Graph& graph, const std::string& name, const Shape& values) {
  return add_constant(
      graph, name,
      Tensor::own({std::ssize(values)}, std::vector<std::int64_t>(values.begin(), values.end())));
}

ValueId add_part(Graph& graph, std::vector<Node>& parts, const std::string& name, const char* op,
                 std::vector<ValueId> inputs, std::vector<Attribute> attributes) {
  Node& part = parts.emplace_back(make_node(name, op, std::move(inputs), graph.add_value(name)));
  part.attributes = std::move(attributes);
  return part.outputs[0];
}

ValueId Decomposition::add(const char* op, std::initializer_list<ValueId> inputs,
                           std::vector<Attribute> attributes) {
  return add_part(graph_, graph_.nodes, whole_.name, op, inputs, std::move(attributes));
}

ValueId Decomposition::cast(ValueId id, DataType type) {
  return add("Cast", {id}, {{"to", static_cast<std::int64_t>(type)}});
}

}  // namespace tilefold
