#include <algorithm>
#include <array>
#include <utility>

#include "graph/nesting.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

struct KnownActivation {
  std::string_view op;
  std::size_t count = 0;
  std::array<const char*, 2> parameters{};
};

constexpr KnownActivation known_activations[] = {{"Identity"},
                                                 {"Relu"},
                                                 {"Sigmoid"},
                                                 {"Tanh"},
                                                 {"LeakyRelu", 1, {"alpha"}},
                                                 {"HardSigmoid", 2, {"alpha", "beta"}},
                                                 {"Clip", 2, {"min", "max"}}};

/// Removes the attribute from the list, if it is there and has this type.
template <class T>
T take(std::vector<Attribute>& attributes, std::string_view name, T otherwise) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  const T* value = found != attributes.end() ? std::get_if<T>(&found->value) : nullptr;
  if (value == nullptr) return otherwise;
  T taken = *value;
  attributes.erase(found);
  return taken;
}

/// A node that is malformed stays, for its operator to report.
std::vector<Node> parts_of(Graph& graph, const Node& fused) {
  Node conv = fused;
  const auto name = take<std::string>(conv.attributes, "activation", "Identity");
  const auto numbers = take<std::vector<float>>(conv.attributes, "activation_params", {});
  const auto* known = std::ranges::find(known_activations, name, &KnownActivation::op);
  if (known == std::end(known_activations) || known->count != numbers.size() || fused.inputs.size() > 4 ||
      fused.outputs.size() != 1 || !bodies_of(fused).empty()) {
    return {fused};
  }

  std::vector<Node> parts;
  const auto add_part = [&](const std::string& op, std::vector<ValueId> inputs) {
    return parts.emplace_back(make_node(fused.name, op, std::move(inputs), graph.add_value(fused.name)))
        .outputs[0];
  };
  conv.inputs.resize(3, no_value);
  ValueId sum = add_part("Conv", conv.inputs);
  parts.back().attributes = std::move(conv.attributes);
  if (fused.inputs.size() == 4 && fused.inputs[3] != no_value) sum = add_part("Add", {sum, fused.inputs[3]});
  Node& activation = parts.emplace_back(make_node(fused.name, name, {sum}, fused.outputs[0]));
  activation.opset = 6;  // when Clip's bounds were attributes
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    activation.attributes.push_back({known->parameters[index], numbers[index]});
  }
  return parts;
}

}  // namespace

void unfuse_convolutions(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op == "FusedConv" && node.domain == "com.microsoft") {
      for (Node& part : parts_of(graph, node)) graph.nodes.push_back(std::move(part));
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace tilefold
