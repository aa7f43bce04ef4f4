#include "passes/discontinuities.hpp"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "core/build.hpp"
#include "gemm/exactness.hpp"
#include "graph/nesting.hpp"
#include "ops/engines/convert.hpp"

namespace tilefold {
namespace {

/// They are matched by name, as deferred nodes and those in bodies have no traits. A QuantizeLinear
/// inside a model is left out, as a quantized model has accepted an error of one step at every value.
constexpr std::string_view discontinuous_operators =
    "ArgMax,ArgMin,Binarizer,BitCast,CastLike,CategoryMapper,Ceil,Equal,Floor,Greater,GreaterOrEqual,Hardmax,"
    "LabelEncoder,Less,LessOrEqual,LinearClassifier,Mod,NonMaxSuppression,NonZero,OneHot,OneHotEncoder,Range,"
    "Round,SVMClassifier,Shrink,Sign,ThresholdedRelu,TopK,TreeEnsemble,TreeEnsembleClassifier,"
    "TreeEnsembleRegressor,Unique,";

bool names_integer_type(const Attribute& attribute) {
  const auto* code = std::get_if<std::int64_t>(&attribute.value);
  return attribute.name == "to" && code != nullptr && !is_floating(static_cast<DataType>(*code & 0xff));
}

/// Null unless the node is a layer with constant weights.
const Tensor* weights_of(const Graph& graph, const Node& node) {
  if (node.traits.packed_inputs.empty()) return nullptr;
  const std::optional<Tensor>& weights = graph.values[node.inputs[node.traits.packed_inputs[0]]].constant;
  return weights ? &*weights : nullptr;
}

/// Only the graph can tell what a CastLike makes.
bool casts_to_float(const Graph& graph, const Node& node) {
  return node.op == "CastLike" && node.input(1) != no_value && is_floating(graph.values[node.inputs[1]].type);
}

/// A layer with weights that round, or the division by a root with which a normalisation ends.
bool is_inexact(const Graph& graph, const Links& links, const Node& node) {
  if (weights_of(graph, node) != nullptr) return !is_exact_layer(graph, node);
  if (node.op != "Div" || node.formula.size() != 1) return false;
  const std::size_t divisor = links.producer[node.inputs[1]];
  return divisor != Links::no_node && graph.nodes[divisor].op == "Sqrt";
}

}  // namespace

bool is_discontinuous(const Node& node) {
  if (!node.formula.empty()) return std::ranges::any_of(node.formula, &Instruction::is_discontinuous);
  if (node.op == "Cast") return std::ranges::any_of(node.attributes, names_integer_type);
  if (node.op == "MaxPool") return node.outputs.size() > 1 && node.outputs[1] != no_value;
  for (const Body& body : bodies_of(node)) {
    if (std::ranges::any_of(body.graph->nodes, is_discontinuous)) return true;
  }
  return lists(discontinuous_operators, node.op);
}

bool is_exact_layer(const Graph& graph, const Node& node) {
  const Tensor* weights = weights_of(graph, node);
  return weights != nullptr && sums_exactly(*weights);
}

std::vector<bool> find_fragile_values(const Graph& graph) {
  const Links links(graph);
  std::vector<bool> fragile(graph.values.size());
  for (const Port& output : graph.outputs) {
    const Value& value = graph.values[output.value];
    fragile[output.value] = graph.is_body || (value.has_shape && !is_floating(value.type));
  }
  const auto is_fragile = [&](ValueId id) { return id != no_value && fragile[id]; };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const bool passes_on = std::ranges::any_of(node.outputs, is_fragile) && node.op != "Shape" &&
                           node.op != "Size" && !is_inexact(graph, links, node);
    if (!passes_on && (!is_discontinuous(node) || casts_to_float(graph, node))) continue;
    for (const ValueId id : node.inputs) {
      if (id != no_value) fragile[id] = true;
    }
  }
  return fragile;
}

}  // namespace tilefold
