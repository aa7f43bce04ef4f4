#include <algorithm>
#include <array>
#include <utility>

#include "graph/nesting.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/decomposition.hpp"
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

constexpr std::string_view gemm_activations[] = {"Identity", "Elu",  "HardSigmoid",    "LeakyRelu",
                                                 "Relu",     "Selu", "Sigmoid",        "Softplus",
                                                 "Softsign", "Tanh", "ThresholdedRelu"};

std::vector<Node> conv_parts(Graph& graph, const Node& fused) {
  AttributeReader attributes{fused.attributes};
  const auto name = attributes.take<std::string>("activation", "Identity");
  const auto numbers = attributes.take<std::vector<float>>("activation_params", {});
  const auto* known = std::ranges::find(known_activations, name, &KnownActivation::op);
  if (known == std::end(known_activations) || known->count != numbers.size() || fused.inputs.size() > 4)
    return {fused};

  std::vector<Node> parts;
  ValueId sum = add_part(graph, parts, fused.name, "Conv", fused.inputs, std::move(attributes.rest));
  parts.back().inputs.resize(3, no_value);
  if (fused.input(3) != no_value) sum = add_part(graph, parts, fused.name, "Add", {sum, fused.inputs[3]});
  Node& activation = parts.emplace_back(make_node(fused.name, name, {sum}, fused.outputs[0]));
  activation.opset = 6;  // when Clip's bounds were attributes
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    activation.attributes.push_back({known->parameters[index], numbers[index]});
  }
  return parts;
}

std::vector<Node> gemm_parts(Graph& graph, const Node& fused) {
  AttributeReader attributes{fused.attributes};
  const auto name = attributes.take<std::string>("activation", "Identity");
  if (std::ranges::count(gemm_activations, name) == 0) return {fused};

  Node gemm = make_node(fused.name, "Gemm", fused.inputs, graph.add_value(fused.name));
  Node activation = make_node(fused.name, name, gemm.outputs, fused.outputs[0]);
  constexpr std::string_view prefix = "activation_";
  for (Attribute& attribute : attributes.rest) {
    const bool is_parameter = attribute.name.starts_with(prefix);
    if (is_parameter) attribute.name.erase(0, prefix.size());
    (is_parameter ? activation : gemm).attributes.push_back(std::move(attribute));
  }
  return {gemm, activation};
}

}  // namespace

void unfuse_layers(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool is_fused =
        node.domain == "com.microsoft" && (node.op == "FusedConv" || node.op == "FusedGemm");
    // A node that is malformed stays, for its operator to report.
    if (is_fused && node.outputs.size() == 1 && bodies_of(node).empty()) {
      for (Node& part : node.op == "FusedConv" ? conv_parts(graph, node) : gemm_parts(graph, node))
        graph.nodes.push_back(std::move(part));
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace tilefold
