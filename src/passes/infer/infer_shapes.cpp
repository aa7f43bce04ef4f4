#include <algorithm>
#include <map>
#include <utility>

#include "core/build.hpp"
#include "graph/nesting.hpp"
#include "ops/invoke.hpp"
#include "ops/registry.hpp"
#include "passes/infer/float32.hpp"
#include "passes/infer/integer_layers.hpp"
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

/// The branch that an If is sure to take. A malformed one is left for its operator to report.
std::optional<Body> certain_branch(const Graph& graph, const Node& node) {
  if (node.op != "If" || node.attributes.size() != 2 || node.inputs.size() != node.captured + 1 ||
      node.inputs[0] == no_value) {
    return {};
  }
  const Value& condition = graph.values[node.inputs[0]];
  if (!condition.constant || condition.type != DataType::boolean || condition.count() != 1) return {};
  const bool holds = condition.constant->bytes()[0] != std::byte{};
  for (const Body& body : bodies_of(node)) {
    if (body.name == (holds ? "then_branch" : "else_branch") && body.graph->inputs.empty()) return body;
  }
  return {};
}

class Inference {
 public:
  Inference(Graph& graph, Environment& environment)
      : graph_(graph),
        environment_(environment),
        links_(graph),
        float32_(graph, done_, environment),
        integers_(graph, environment) {
    if (has_integer_layers && environment.options().optimize) weights_ = find_weights(graph);
  }

  void run() {
    done_.reserve(graph_.nodes.size());
    for (Node& node : graph_.nodes) visit(node);
    for (const Port& output : graph_.outputs) fold_postponed(output.value);
    graph_.nodes = std::move(done_);
    remove_dead_nodes(graph_);
  }

 private:
  void visit(Node& node) {
    if (has_integer_layers && !weights_.empty() && (postpone(node) || lower(node))) return;
    for (const ValueId id : node.inputs) fold_postponed(id);
    if (const std::optional<Body> branch = certain_branch(graph_, node)) {
      inline_branch(node, *branch);
      return;
    }
    if (has_integer_layers && visit_all(interpolation_in_float(graph_, node))) return;
    const bool nests = !bodies_of(node).empty();
    if (nests) pass_constants_down(graph_, node, [](Graph&) {});
    const Operands operands = operands_of(graph_, node);
    if (!nests && all_constant(operands)) {
      fold(graph_, node, links_, environment_);
      return;
    }
    node.deferred = !all_have_shapes(operands);
    if (!node.deferred && describe_or_replace(node, operands)) return;
    detach_constant_outputs(graph_, node);
    if (has_integer_layers) integers_.remember(node);
    done_.push_back(std::move(node));
  }

  /// Quantized weights become floats only once a node needs them so.
  bool postpone(Node& node) {
    if (!dequantizes_weights(graph_, node, weights_)) return false;
    const ValueId id = node.outputs[0];
    node.traits = describe(node, operands_of(graph_, node), environment_).traits;
    integers_.remember(node);
    postponed_.emplace(id, std::move(node));
    return true;
  }

  void fold_postponed(ValueId id) {
    if (auto entry = postponed_.extract(id)) fold(graph_, entry.mapped(), links_, environment_);
  }

  bool lower(const Node& node) {
    std::optional<Node> integer = integers_.lowered(node);
    if (!integer) return false;
    links_.uses.resize(graph_.values.size());
    count_uses(*integer);
    done_.push_back(std::move(*integer));
    return true;
  }

  void count_uses(const Node& node) {
    for (const ValueId id : node.inputs) {
      if (id != no_value) ++links_.uses[id];
    }
  }

  /// True if the node has been replaced.
  bool describe_or_replace(Node& node, const Operands& operands) {
    auto [lacks, traits] = describe(node, operands, environment_);
    node.traits = std::move(traits);
    node.deferred = lacks != Description::Lack::nothing;
    if (lacks == Description::Lack::float32) return float32_.rewrite(node, true);
    return !node.deferred && float32_.helps(node) && float32_.rewrite(node, false);
  }

  void inline_branch(const Node& node, const Body& branch) {
    visit_all(inline_body(graph_, *branch.graph, std::span(node.inputs).subspan(branch.first_capture), node));
  }

  /// Takes new nodes in place of the one at hand. False if there are none.
  bool visit_all(std::vector<Node> nodes) {
    links_.uses.resize(graph_.values.size());
    for (const Node& inner : nodes) count_uses(inner);
    for (Node& inner : nodes) visit(inner);
    return !nodes.empty();
  }

  Graph& graph_;
  Environment& environment_;
  Links links_;
  std::vector<Node> done_;
  Float32Rewriter float32_;
  IntegerLayers integers_;
  std::vector<bool> weights_;
  std::map<ValueId, Node> postponed_;
};

}  // namespace

void fold_constants(Graph& graph, Environment& environment) {
  remove_dead_nodes(graph);
  Links links(graph);
  const std::vector<bool> weights = find_weights(graph);
  for (Node& node : graph.nodes) {
    if (dequantizes_weights(graph, node, weights)) continue;
    const Operands operands = operands_of(graph, node);
    if (!all_constant(operands) || find_definition(node) == nullptr || !bodies_of(node).empty()) continue;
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

void infer_shapes(Graph& graph, Environment& environment) { Inference(graph, environment).run(); }

}  // namespace tilefold
