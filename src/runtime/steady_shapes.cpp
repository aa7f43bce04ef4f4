#include "runtime/steady_shapes.hpp"

#include <algorithm>

#include "ops/invoke.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

/// A value that was folded away would still cost each plan a copy of its name and shape.
void clear_unused_values(Graph& graph) {
  Links links(graph);
  for (const Port& input : graph.inputs) ++links.uses[input.value];
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (links.uses[id] == 0 && links.producer[id] == Links::no_node) graph.values[id] = {};
  }
}

}  // namespace

bool SteadyShapes::confirm(Graph& shaped) const {
  // Each shape follows from those before it alone, so the first wrong guess always shows.
  const auto holds = [&](ValueId id, const Shape& shape) {
    return shaped.values[id].has_shape && shaped.values[id].shape == shape;
  };
  if (!std::ranges::equal(values, shapes, holds)) return false;
  shaped.outputs.resize(shaped.outputs.size() - values.size());
  remove_dead_nodes(shaped);
  return true;
}

std::shared_ptr<const SteadyShapes> guess_steady_shapes(const Graph& model, const Graph& before,
                                                        const Graph& now,
                                                        std::shared_ptr<const SteadyShapes> used,
                                                        Environment& environment) {
  const auto reads_steady_shape = [&](const Node& node) {
    if (node.op != "Shape" || node.inputs.size() != 1 || node.inputs[0] == no_value) return false;
    const Value& old = before.values[node.inputs[0]];
    const Value& value = now.values[node.inputs[0]];
    return old.has_shape && value.has_shape && old.shape == value.shape;
  };
  SteadyShapes steady;
  for (const Node& node : model.nodes) {
    if (reads_steady_shape(node)) steady.values.push_back(node.inputs[0]);
  }
  if (steady.values.empty()) return nullptr;
  if (used && used->values == steady.values) return used;

  steady.graph = Graph(model);  // assigning a copy would bring in 16 kB of code
  for (Node& node : steady.graph.nodes) {
    if (!reads_steady_shape(node)) continue;
    Operands operands = operands_of(steady.graph, node);
    operands.inputs = {&now.values[node.inputs[0]]};
    describe(node, operands, environment);
    node.outputs.clear();
    steady.shapes.push_back(operands.inputs[0]->shape);
    steady.graph.outputs.emplace_back().value = node.inputs[0];
  }
  fold_constants(steady.graph, environment);
  clear_unused_values(steady.graph);
  return std::make_shared<const SteadyShapes>(std::move(steady));
}

}  // namespace tilefold
