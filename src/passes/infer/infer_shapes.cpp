#include <algorithm>
#include <map>
#include <utility>

#include "core/build.hpp"
#include "graph/nesting.hpp"
#include "passes/constant_folder.hpp"
#include "passes/infer/expansions.hpp"
#include "passes/infer/float32.hpp"
#include "passes/infer/integer_layers.hpp"
#include "passes/infer/known_sequences.hpp"
#include "passes/passes.hpp"
#include "passes/weights.hpp"

namespace tilefold {
namespace {

class Inference {
 public:
  Inference(Graph& graph, Environment& environment)
      : graph_(graph),
        environment_(environment),
        folder_(graph, environment),
        float32_(graph, done_, environment),
        integers_(graph, environment),
        sequences_(graph, environment) {
    if (has_integer_layers && environment.options().optimize) weights_ = find_weights(graph);
  }

  void run() {
    done_.reserve(graph_.nodes.size());
    for (Node& node : graph_.nodes) visit(node);
    for (const Port& output : graph_.outputs) fold_postponed(output.value);
    graph_.nodes.clear();
    // Weights that are still quantized belong to deferred layers, and are deferred with them.
    for (auto& [id, node] : postponed_) {
      node.deferred = true;
      node.traits = {};
      graph_.nodes.push_back(std::move(node));
    }
    for (Node& node : done_) graph_.nodes.push_back(std::move(node));
    remove_dead_nodes(graph_);
  }

 private:
  /// Offers the node to each rewriter in turn. One that takes it returns true.
  void visit(Node& node) {
    if (has_integer_layers && !weights_.empty() && (postpone_weights(node) || lower_to_integers(node)))
      return;
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      const bool are_weights = index == 1;
      if (!are_weights || !may_join_tail(node)) fold_postponed(node.inputs[index]);
    }
    if (replace_with(inline_known_branch(graph_, node))) return;
    if (has_integer_layers && replace_with(interpolate_in_float(graph_, node))) return;
    if (has_fast_paths && chosen_operators.empty() && environment_.options().optimize &&
        replace_with(enlarge_by_shuffling(graph_, node)))
      return;
    if (has_sequences && lower_sequences(node)) return;

    const bool holds_graphs = !bodies_of(node).empty();
    if (holds_graphs) pass_constants_down(graph_, node, [](Graph&) {});
    const Operands operands = operands_of(graph_, node);
    if (!holds_graphs && folder_.fold(node, operands)) return;
    if (!float32_.rewrite(node, find_traits(node, operands))) keep(node);
  }

  /// Quantized weights become floats only once a node needs them so.
  bool postpone_weights(Node& node) {
    if (!dequantizes_weights(graph_, node, weights_)) return false;
    const ValueId id = node.outputs[0];
    find_traits(node, operands_of(graph_, node));
    integers_.remember(node);
    postponed_.emplace(id, std::move(node));
    return true;
  }

  /// A layer that the plan of a tail may yet lower to integers.
  [[nodiscard]] bool may_join_tail(const Node& node) const {
    return has_fast_paths && takes_weights(node) && node.inputs[0] != no_value &&
           !graph_.values[node.inputs[0]].has_shape;
  }

  void fold_postponed(ValueId id) {
    if (auto entry = postponed_.extract(id))
      folder_.fold(entry.mapped(), operands_of(graph_, entry.mapped()));
  }

  bool lower_to_integers(const Node& node) {
    std::optional<Node> integer = integers_.lowered(node);
    if (!integer) return false;
    folder_.count_uses(*integer);
    done_.push_back(std::move(*integer));
    return true;
  }

  bool lower_sequences(const Node& node) {
    if (replace_with(sequences_.replacement(node))) return true;
    const std::vector<Node> parts = sequences_.follow(node);
    // Later nodes may ask for a part again, so a constant one must outlast its first reader.
    for (const Node& part : parts) folder_.keep_outputs(part);
    replace_with(parts);
    return false;
  }

  bool replace_with(std::vector<Node> nodes) {
    for (const Node& node : nodes) folder_.count_uses(node);
    for (Node& node : nodes) visit(node);
    return !nodes.empty();
  }

  /// Defers the node if its operator lacks something.
  Description::Lack find_traits(Node& node, const Operands& operands) {
    const auto is_known = [](const Value* input) { return input == nullptr || input->has_shape; };
    auto [lacks, traits] = std::ranges::all_of(operands.inputs, is_known)
                               ? describe(node, operands, environment_)
                               : Description{Description::Lack::data};
    node.traits = std::move(traits);
    node.deferred = lacks != Description::Lack::nothing;
    if (has_fast_paths && node.deferred) shape_scatter(node, operands);
    return lacks;
  }

  /// However many updates there are, the nodes after a scatter can be planned.
  static void shape_scatter(const Node& node, const Operands& operands) {
    if (!node.domain.empty() || !lists("ScatterElements,ScatterND,", node.op) || operands.inputs.empty() ||
        operands.outputs.size() != 1)
      return;
    const Value* data = operands.inputs[0];
    if (data != nullptr && data->has_shape && operands.outputs[0] != nullptr)
      operands.outputs[0]->set_shape(data->type, data->shape);
  }

  void keep(Node& node) {
    // An operator such as Shape has already made its output constant.
    for (ValueId& id : node.outputs) {
      if (id != no_value && graph_.values[id].constant) id = no_value;
    }
    if (has_integer_layers) integers_.remember(node);
    done_.push_back(std::move(node));
  }

  Graph& graph_;
  Environment& environment_;
  std::vector<Node> done_;
  ConstantFolder folder_;
  Float32Rewriter float32_;
  IntegerLayers integers_;
  KnownSequences sequences_;
  std::vector<bool> weights_;
  std::map<ValueId, Node> postponed_;
};

}  // namespace

void infer_shapes(Graph& graph, Environment& environment) { Inference(graph, environment).run(); }

}  // namespace tilefold
