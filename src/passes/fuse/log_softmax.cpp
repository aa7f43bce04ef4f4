// d - log(sum(exp(d))), where d = x - max(x), is the LogSoftmax of x. The operator keeps the
// log of a probability near 1, which the decomposed sum rounds to 0.
#include "graph/nesting.hpp"
#include "ops/invoke.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

/// The axis along which `whole` was reduced to `part`, if there is just one and it was kept.
std::optional<std::int64_t> sole_reduced_axis(const Shape& whole, const Shape& part) {
  if (whole.size() != part.size()) return {};
  std::optional<std::int64_t> found;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (whole[axis] == part[axis]) continue;
    if (found) return {};
    found = static_cast<std::int64_t>(axis);
  }
  return found;
}

/// The LogSoftmax that computes what this Sub does.
std::optional<Node> as_log_softmax(const Patterns& patterns, const Node& node) {
  const Node* shift = patterns.producer(node.inputs[0], "Sub");
  const Node* log = patterns.sole_producer(node.inputs[1], "Log");
  if (shift == nullptr || log == nullptr) return {};
  const Node* peak = patterns.producer(shift->inputs[1], "ReduceMax");
  const Node* sum = patterns.sole_producer(log->inputs[0], "ReduceSum");
  const Node* exp = sum != nullptr ? patterns.sole_producer(sum->inputs[0], "Exp") : nullptr;
  const ValueId x = shift->inputs[0];
  if (peak == nullptr || exp == nullptr || peak->inputs[0] != x || exp->inputs[0] != node.inputs[0])
    return {};
  const Shape& reduced = patterns.shape(node.inputs[1]);
  const std::optional<std::int64_t> axis = sole_reduced_axis(patterns.shape(x), reduced);
  if (!axis || patterns.shape(shift->inputs[1]) != reduced) return {};
  Node whole = make_node(node.name, "LogSoftmax", {x}, node.outputs[0]);
  whole.attributes = {{"axis", *axis}};
  return whole;
}

}  // namespace

void fuse_log_softmax(Graph& graph, Environment& environment) {
  const Patterns patterns(graph);
  for (Node& node : graph.nodes) {
    if (node.op != "Sub" || node.deferred) continue;
    std::optional<Node> whole = as_log_softmax(patterns, node);
    if (!whole) continue;
    auto [lacks, traits] = describe(*whole, operands_of(graph, *whole), environment);
    if (lacks != Description::Lack::nothing) continue;
    node = std::move(*whole);
    node.traits = std::move(traits);
  }
  remove_dead_nodes(graph);
}

}  // namespace tilefold
