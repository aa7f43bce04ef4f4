#include <algorithm>
#include <utility>

#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

/// Whether broadcasting `scales` over a layer's output gives one number for each channel, or one for all.
bool scales_channels(const Value& scales, const Value& output, std::size_t axis) {
  if (broadcast_shape(scales.shape, output.shape) != output.shape) return false;
  return scales.count() == 1 ||
         (scales.count() == output.shape[axis] && broadcast_strides(scales, output.shape)[axis] != 0);
}

/// Whether the node's output is elements of its data inputs, whatever their scale.
bool only_selects(const Node& node) {
  const bool is_max_pool = node.op == "MaxPool" && node.traits.layout == Layout::channels_last;
  return node.outputs.size() == 1 &&
         (is_max_pool || node.traits.layout == Layout::view || node.traits.concat_axis);
}

bool can_quantize_output(const Node& node) {
  if (node.fusion.quantized_output) return false;
  if (!node.formula.empty()) return true;
  const Activation::Kind kind = node.fusion.activation.kind;
  return node.internal && node.op.starts_with("Integer") && !node.fusion.residual_input &&
         (kind == Activation::Kind::identity || kind == Activation::Kind::clamp);
}

class QuantizationFuser {
 public:
  explicit QuantizationFuser(Graph& graph) : graph_(graph), links_(graph) {}

  void visit(Node& node) {
    const std::optional<Quantization> quantization = node.traits.quantization;
    if (!quantization) {
      if (!node.formula.empty()) read_bytes(node);
    } else if (node.op == "DequantizeLinear") {
      make_formula(node);
      node.fusion.quantized_inputs = {quantization};
    } else if (!join_producer(node, *quantization)) {
      make_formula(node);
      read_bytes(node);
      node.fusion.quantized_output = quantization;
    }
  }

 private:
  Node* producer(ValueId id) {
    Node* node = links_.producer[id] != Links::no_node ? &graph_.nodes[links_.producer[id]] : nullptr;
    return node != nullptr && !node->deferred ? node : nullptr;
  }

  const Node* dequantizer(ValueId id) {
    const Node* node = producer(id);
    return node != nullptr && node->op == "DequantizeLinear" && node->traits.quantization ? node : nullptr;
  }

  /// One that copies its input.
  static void make_formula(Node& node) {
    node.inputs.resize(1);
    node.formula = {Instruction{}};
    node.traits.layout = Layout::follows;
  }

  void read_bytes(Node& formula) {
    for (std::size_t index = 0; index < formula.inputs.size(); ++index) {
      const Node* source = dequantizer(formula.inputs[index]);
      if (source == nullptr) continue;
      formula.fusion.quantized_inputs.resize(formula.inputs.size());
      formula.fusion.quantized_inputs[index] = source->traits.quantization;
      formula.inputs[index] = source->inputs[0];
    }
  }

  /// Moves a node that only selects onto the bytes behind its inputs, if they all have this quantization.
  bool select_bytes(Node& node, const Quantization& quantization) {
    if (!only_selects(node)) return false;
    const std::span data = std::span(node.inputs).first(node.traits.concat_axis ? node.inputs.size() : 1);
    const auto matches = [&](ValueId id) {
      return dequantizer(id) != nullptr && dequantizer(id)->traits.quantization == quantization;
    };
    if (!std::ranges::all_of(data, matches)) return false;
    for (ValueId& id : data) id = dequantizer(id)->inputs[0];
    return true;
  }

  /// Has the node before a QuantizeLinear write its bytes.
  bool join_producer(Node& node, const Quantization& quantization) {
    Node* before = links_.uses[node.inputs[0]] == 1 ? producer(node.inputs[0]) : nullptr;
    if (before == nullptr || before == dequantizer(node.inputs[0])) return false;
    if (can_quantize_output(*before)) {
      before->fusion.quantized_output = quantization;
    } else if (!select_bytes(*before, quantization)) {
      return false;
    }
    before->label += "+" + node.label;
    before->outputs = node.outputs;
    node = std::exchange(*before, {});
    return true;
  }

  Graph& graph_;
  Links links_;
};

}  // namespace

void fuse_integer_scales(Graph& graph) {
  const Patterns patterns(graph);
  for (Node& node : graph.nodes) {
    if (!is_step(node, BinaryOp::multiply)) continue;
    for (const auto& [floats, scales] : either_order(node)) {
      const Node* cast = patterns.sole_producer(floats, "Cast");
      const Node* layer = cast != nullptr ? patterns.sole_producer(cast->inputs[0]) : nullptr;
      if (layer == nullptr || !layer->op.ends_with("Integer") || !layer->traits.channel_axis ||
          !scales_channels(patterns.value(scales), patterns.value(floats), *layer->traits.channel_axis)) {
        continue;
      }
      std::vector<ValueId> inputs = layer->inputs;
      inputs.resize(4, no_value);
      make_internal(node, layer->op == "ConvInteger" ? "IntegerConv" : "IntegerMatMul",
                    {inputs[0], inputs[1], no_value, inputs[2], inputs[3], scales}, layer->attributes);
      node.name = layer->name;
      node.traits = layer->traits;
      break;
    }
  }
  remove_dead_nodes(graph);
}

void fuse_quantization(Graph& graph) {
  QuantizationFuser fuser(graph);
  for (Node& node : graph.nodes) fuser.visit(node);
  remove_dead_nodes(graph);
}

}  // namespace tilefold
