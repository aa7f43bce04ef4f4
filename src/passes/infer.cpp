#include <algorithm>

#include "ops/invoke.hpp"
#include "ops/registry.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

bool all_constant(const Operands& operands) {
  return std::ranges::all_of(operands.inputs,
                             [](const Value* input) { return input == nullptr || input->constant; });
}

bool all_have_shapes(const Operands& operands) {
  return std::ranges::all_of(operands.inputs,
                             [](const Value* input) { return input == nullptr || input->has_shape; });
}

void detach_constant_outputs(const Graph& graph, Node& node) {
  for (ValueId& id : node.outputs) {
    if (id != no_value && graph.values[id].constant) id = no_value;
  }
}

/// Frees each constant once its last reader is folded, or a long chain would hold every link at once.
void release_inputs(Graph& graph, const Node& node, Links& links) {
  for (const ValueId id : node.inputs) {
    if (id != no_value && --links.uses[id] == 0) graph.values[id].constant.reset();
  }
}

void fold(Graph& graph, Node& node, Links& links, Environment& environment) {
  evaluate(node, operands_of(graph, node), environment);
  release_inputs(graph, node, links);
  node.outputs.clear();
}

}  // namespace

void fold_constants(Graph& graph, Environment& environment) {
  remove_dead_nodes(graph);
  Links links(graph);
  for (Node& node : graph.nodes) {
    const Operands operands = operands_of(graph, node);
    if (!all_constant(operands) || find_definition(node) == nullptr) continue;
    try {
      fold(graph, node, links, environment);
    } catch (const Error&) {
      for (Value* output : operands.outputs) {
        if (output == nullptr) continue;
        output->constant.reset();
        output->has_shape = false;
      }
    }
  }
  remove_dead_nodes(graph);
}

void infer_shapes(Graph& graph, Environment& environment) {
  Links links(graph);
  for (Node& node : graph.nodes) {
    const Operands operands = operands_of(graph, node);
    if (all_constant(operands)) {
      fold(graph, node, links, environment);
      continue;
    }
    std::optional<Traits> traits =
        all_have_shapes(operands) ? describe(node, operands, environment) : std::nullopt;
    node.deferred = !traits;
    if (traits) node.traits = std::move(*traits);
    detach_constant_outputs(graph, node);
  }
  remove_dead_nodes(graph);
}

}  // namespace tilefold
