#include <algorithm>
#include <utility>

#include "graph/nesting.hpp"
#include "ops/internal.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

/// A node whose output is the normalisation of `x`.
struct Normalized {
  const Node* normalization;
  ValueId x;
};

bool normalizes_groups(const Graph& graph, const Node& node) {
  if (node.deferred || node.internal ||
      (node.op != "InstanceNormalization" && node.op != "GroupNormalization"))
    return false;
  const Value& x = graph.values[node.inputs[0]];
  return x.type == DataType::float32 && x.count() > 0;
}

/// Exporters write a group normalisation as that of instances, between a reshape that joins the channels of
/// each group and one that parts them. Those would each copy a channels-last image.
std::optional<Normalized> between_reshapes(const Graph& graph, const Patterns& patterns, const Node& last) {
  if (last.outputs.size() != 1 || last.outputs[0] == no_value) return {};
  const std::optional<ValueId> joined = patterns.before_reshape(last.outputs[0]);
  const Node* found = joined ? patterns.sole_producer(*joined, "InstanceNormalization") : nullptr;
  if (found == nullptr || !normalizes_groups(graph, *found)) return {};
  const std::optional<ValueId> x = patterns.before_reshape(found->inputs[0]);
  const Shape& shape = patterns.shape(last.outputs[0]);
  const Shape& groups = patterns.shape(*joined);
  if (!x || patterns.shape(*x) != shape || shape.size() < 3 || shape[0] != groups[0] ||
      shape[1] % groups[1] != 0)
    return {};
  return Normalized{found, *x};
}

void add_parts(Graph& graph, const Normalized& found, ValueId output, std::vector<Node>& nodes) {
  const Node& whole = *found.normalization;
  AttributeReader attributes{whole.attributes};
  const auto groups = attributes.take("num_groups", graph.values[whole.inputs[0]].shape[1]);
  Shape shape = graph.values[found.x].shape;
  std::fill(shape.begin() + 2, shape.end(), 1);

  Node moments = make_node(whole.name, "", {}, no_value);
  make_internal(moments, "GroupMoments", {found.x, whole.inputs[1], whole.inputs[2]},
                GroupParameters{static_cast<Index>(groups), attributes.take<float>("epsilon", 1e-5F)});
  moments.traits.layout = Layout::strided;
  moments.outputs.resize(3);
  Node formula = make_node(whole.name, whole.op, {found.x}, output);
  formula.formula = standardizing_formula();
  formula.traits.layout = Layout::follows;
  for (ValueId& term : moments.outputs) {
    term = graph.add_value(whole.name);
    graph.values[term].set_shape(DataType::float32, shape);
    formula.inputs.push_back(term);
  }
  nodes.push_back(std::move(moments));
  nodes.push_back(std::move(formula));
}

}  // namespace

void split_group_normalizations(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return normalizes_groups(graph, node); }))
    return;
  const Patterns patterns(graph);
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    const std::optional<Normalized> found = normalizes_groups(graph, node)
                                                ? Normalized{&node, node.inputs[0]}
                                                : between_reshapes(graph, patterns, node);
    found ? add_parts(graph, *found, node.outputs[0], nodes) : nodes.push_back(node);
  }
  graph.nodes = std::move(nodes);
  remove_dead_nodes(graph);
}

}  // namespace tilefold
