// This runs at load, before the Cast of a 16-bit matrix would be folded into a float32 copy.
#include <algorithm>
#include <utility>

#include "graph/nesting.hpp"
#include "ops/precision.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

class CastBypasser {
 public:
  explicit CastBypasser(Graph& graph)
      : graph_(graph), is_stored_(graph.values.size()), originals_(graph.values.size(), no_value) {
    for (ValueId id = 0; id < graph.values.size(); ++id) {
      const std::optional<Tensor>& constant = graph.values[id].constant;
      is_stored_[id] = constant && is_half_matrix(*constant);
    }
  }

  void visit(Node node) {
    const bool has_one_output = node.outputs.size() == 1 && node.outputs[0] != no_value;
    if (is_product(node) && node.input(1) != no_value && originals_[node.inputs[1]] != no_value) {
      node.inputs[1] = originals_[node.inputs[1]];
      node.parameters = HalfWeights{};
    } else if (has_one_output && node.domain.empty()) {
      follow(node);
    }
    graph_.nodes.push_back(std::move(node));
  }

 private:
  static bool is_half_matrix(const Tensor& tensor) {
    return is_half(tensor.type()) && is_large_matrix(tensor.shape());
  }

  void follow(Node& node) {
    const ValueId input = node.input(0);
    const ValueId output = node.outputs[0];
    if (node.op == "Constant" && node.attributes.size() == 1) {
      const auto* tensor = std::get_if<Tensor>(&node.attributes[0].value);
      is_stored_[output] = tensor != nullptr && is_half_matrix(*tensor);
    }
    if (input == no_value) return;
    constexpr auto float32 = static_cast<std::int64_t>(DataType::float32);
    if (node.op == "Cast" && is_stored_[input] && node.inputs.size() == 1 &&
        AttributeReader{node.attributes}.take("to", 0) == float32)
      originals_[output] = input;

    const bool transposes = node.op == "Transpose" || node.op == "Identity";
    if (transposes) is_stored_[output] = is_stored_[input];
    if (originals_[input] == no_value || (!transposes && node.op != "Gather")) return;
    // Elements are moved in 16 bits, and cast afterwards. A table of embeddings may be a product's weights
    // too.
    const ValueId moved = graph_.add_value(graph_.values[output].name);
    node.inputs[0] = originals_[input];
    node.outputs[0] = moved;
    Node cast = make_node(node.name, "Cast", {moved}, output);
    cast.attributes.push_back({"to", float32});
    graph_.nodes.push_back(std::exchange(node, std::move(cast)));
    if (transposes) originals_[output] = moved;
  }

  Graph& graph_;
  /// For each of the file's values: whether it is a constant 16-bit matrix, and the one that it is cast from.
  std::vector<bool> is_stored_;
  std::vector<ValueId> originals_;
};

}  // namespace

void keep_half_weights(Graph& graph) {
  CastBypasser bypasser(graph);
  for (Node& node : std::exchange(graph.nodes, {})) bypasser.visit(std::move(node));
}

}  // namespace tilefold
