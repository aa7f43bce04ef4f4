#include <algorithm>
#include <map>
#include <utility>

#include "core/scales.hpp"
#include "gemm/integer/driver.hpp"
#include "ops/internal.hpp"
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

/// The quantization of a node that converts in this direction, if it may be merged or dropped. That is sound
/// only with an ordinary scale: with any other, the conversion may overflow, divide by zero or need
/// denormals.
template <class Kind>
const Quantization* conversion(const Node* node) {
  const Quantization* found = kind_of<Kind>(node);
  return found != nullptr && is_ordinary_scale(found->scale) ? found : nullptr;
}

/// Whether the node only picks elements of its input, and would pick the same ones of the quantized input. A
/// negative scale reverses their order.
bool only_selects(const Node& node, const Quantization& quantization) {
  return node.outputs.size() == 1 &&
         (node.traits.as<kind::Views>() || (node.traits.as<kind::MaxPool>() && quantization.scale > 0));
}

bool dequantizes_as(const Node* node, const Quantization& quantization) {
  const Quantization* found = conversion<kind::Dequantize>(node);
  return found != nullptr && *found == quantization;
}

bool has_epilogue(const Fusion& fusion) {
  return !fusion.scale.empty() || !fusion.shift.empty() || fusion.residual_input ||
         fusion.activation.kind != Activation::Kind::identity;
}

bool can_quantize_output(const Node& node) {
  if (node.fusion.quantized_output) return false;
  if (!node.formula.empty()) return true;
  const Activation::Kind kind = node.fusion.activation.kind;
  return node.traits.fusable.quantized_output && !node.fusion.residual_input &&
         (kind == Activation::Kind::identity || kind == Activation::Kind::clamp);
}

/// Quantizes the parts of a Concat instead of the whole, so that it joins bytes.
void quantize_before_joining(Graph& graph) {
  const Patterns patterns(graph);
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    const auto* quantization = conversion<kind::Quantize>(&node);
    const Node* whole = quantization != nullptr ? patterns.sole_producer(node.inputs[0]) : nullptr;
    if (!kind_of<kind::Concat>(whole)) {
      nodes.push_back(node);
      continue;
    }
    Node join = *whole;
    join.outputs = node.outputs;
    join.label += "+" + node.label;
    for (ValueId& id : join.inputs) {
      if (const Node* source = patterns.producer(id); dequantizes_as(source, *quantization)) {
        id = source->inputs[0];
        continue;
      }
      const ValueId bytes = graph.add_value(graph.values[id].name);
      graph.values[bytes].set_shape(quantization->type, graph.values[id].shape);
      Node& part = nodes.emplace_back(node);
      part.inputs[0] = std::exchange(id, bytes);
      part.outputs = {bytes};
    }
    nodes.push_back(std::move(join));
  }
  graph.nodes = std::move(nodes);
  remove_dead_nodes(graph);
}

/// Moves each DequantizeLinear after the views that read it, so that they split and permute bytes.
void dequantize_after_views(Graph& graph) {
  std::map<ValueId, Node> dequantizers;
  std::vector<Node> nodes;
  const auto add = [&](const Node& node) {
    if (conversion<kind::Dequantize>(&node) != nullptr) dequantizers.emplace(node.outputs[0], node);
    nodes.push_back(node);
  };
  for (const Node& node : graph.nodes) {
    add(node);
    const auto* views = node.traits.as<kind::Views>();
    if (views == nullptr || views->outputs.size() != node.outputs.size()) continue;
    const auto found = dequantizers.find(node.inputs[0]);
    if (found == dequantizers.end()) continue;
    const Value& bytes = graph.values[found->second.inputs[0]];
    const auto grows = [&](ValueId id) { return id != no_value && graph.values[id].count() > bytes.count(); };
    if (std::ranges::any_of(node.outputs, grows)) continue;
    const std::size_t view = nodes.size() - 1;
    nodes[view].inputs[0] = found->second.inputs[0];
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      const ValueId floats = node.outputs[index];
      if (floats == no_value) continue;
      Node after = found->second;
      after.inputs[0] = nodes[view].outputs[index] = graph.add_value(graph.values[floats].name);
      after.outputs = {floats};
      graph.values[after.inputs[0]].set_shape(bytes.type, graph.values[floats].shape);
      add(after);
    }
  }
  graph.nodes = std::move(nodes);
  remove_dead_nodes(graph);
}

class QuantizationFuser : Patterns {
 public:
  using Patterns::Patterns;

  void visit(Node& node) {
    if (const auto* dequantize = conversion<kind::Dequantize>(&node)) {
      make_formula(node);
      node.fusion.quantized_inputs = {*dequantize};
    } else if (const auto* quantize = conversion<kind::Quantize>(&node)) {
      if (join_producer(node, *quantize)) return;
      make_formula(node);
      read_bytes(node);
      node.fusion.quantized_output = *quantize;
    } else if (!node.formula.empty() && !node.deferred) {
      read_bytes(node);
    } else if (has_fast_paths) {
      multiply_bytes(node);
    }
  }

 private:
  /// The formula is a copy: the conversion happens as it loads or stores.
  static void make_formula(Node& node) {
    node.inputs.resize(1);
    node.formula = {Instruction{}};
    node.traits.layout = Layout::follows;
  }

  void read_bytes(Node& formula) {
    for (std::size_t index = 0; index < formula.inputs.size(); ++index) {
      const Node* source = producer(formula.inputs[index]);
      const auto* quantization = conversion<kind::Dequantize>(source);
      if (quantization == nullptr) continue;
      formula.fusion.quantized_inputs.resize(formula.inputs.size());
      formula.fusion.quantized_inputs[index] = *quantization;
      formula.inputs[index] = source->inputs[0];
    }
  }

  /// Keeps a product of two computed operands, as in attention, in integers.
  void multiply_bytes(Node& node) const {
    const auto* product = kind_of<kind::MatMul>(&node);
    if (product == nullptr || product->scale != 1 || product->transposes_b || has_epilogue(node.fusion))
      return;
    const Node* left = producer(node.inputs[0]);
    const Node* right = producer(node.inputs[1]);
    const auto* a = conversion<kind::Dequantize>(left);
    const auto* b = conversion<kind::Dequantize>(right);
    if (a == nullptr || b == nullptr || !is_ordinary_scale(a->scale * b->scale)) return;
    const Shape& rows = shape(node.inputs[0]);
    if (rows.size() < 2 || shape(node.inputs[1]).size() < 2 || rows.back() == 0 ||
        rows.back() > max_exact_depth)
      return;
    make_internal(node, "ByteMatMul", {left->inputs[0], right->inputs[0]},
                  ByteProductParameters{a->zero_point, b->zero_point, a->scale * b->scale});
    node.traits.kind = kind::IntegerLayer{};
    node.traits.fusable.quantized_output = true;
    node.traits.layout = Layout::strided;
  }

  /// Makes a node that only selects skip its DequantizeLinear, if that has this quantization.
  bool select_bytes(Node& node, const Quantization& quantization) {
    const Node* source = only_selects(node, quantization) ? producer(node.inputs[0]) : nullptr;
    if (!dequantizes_as(source, quantization)) return false;
    node.inputs[0] = source->inputs[0];
    return true;
  }

  /// Makes a Softmax skip its DequantizeLinear. It must then quantize its output too.
  bool take_softmax_of_bytes(Node& node) const {
    if (node.op != "Softmax" || !node.domain.empty()) return false;
    const Node* source = producer(node.inputs[0]);
    const auto* quantization = conversion<kind::Dequantize>(source);
    if (quantization == nullptr || quantization->scale < 0) return false;
    node.inputs[0] = source->inputs[0];
    node.fusion.quantized_inputs = {*quantization};
    return true;
  }

  /// Merges a QuantizeLinear into its producer.
  bool join_producer(Node& node, const Quantization& quantization) {
    Node* before = sole_producer(node.inputs[0]);
    if (before == nullptr || kind_of<kind::Dequantize>(before)) return false;
    if (can_quantize_output(*before) || (has_fast_paths && take_softmax_of_bytes(*before))) {
      before->fusion.quantized_output = quantization;
    } else if (!select_bytes(*before, quantization)) {
      return false;
    }
    before->label += "+" + node.label;
    take_place_of(node, *before);
    return true;
  }
};

}  // namespace

void fuse_integer_scales(Graph& graph) {
  const Patterns patterns(graph);
  for (Node& node : graph.nodes) {
    if (!is_step(node, BinaryOp::multiply)) continue;
    for (const auto& [floats, scales] : either_order(node)) {
      const Node* cast = patterns.sole_producer(floats, "Cast");
      const Node* layer = cast != nullptr ? patterns.sole_producer(cast->inputs[0]) : nullptr;
      if (!kind_of<kind::IntegerLayer>(layer) || layer->internal ||
          !scales_channels(patterns.value(scales), patterns.value(floats),
                           *layer->traits.fusable.channel_axis)) {
        continue;
      }
      std::vector<ValueId> inputs = layer->inputs;
      inputs.resize(4, no_value);
      make_internal(node, layer->op == "ConvInteger" ? "IntegerConv" : "IntegerMatMul",
                    {inputs[0], inputs[1], no_value, inputs[2], inputs[3], scales}, IntegerParameters{});
      node.attributes = layer->attributes;
      node.name = layer->name;
      node.traits = layer->traits;
      node.traits.fusable.quantized_output = true;
      break;
    }
  }
  remove_dead_nodes(graph);
}

void fuse_quantization(Graph& graph) {
  const auto converts = [](const Node& node) {
    return node.traits.as<kind::Quantize>() || node.traits.as<kind::Dequantize>();
  };
  if (std::ranges::none_of(graph.nodes, converts)) return;
  if constexpr (has_fast_paths) dequantize_after_views(graph);
  quantize_before_joining(graph);
  fuse_with<QuantizationFuser>(graph);
}

}  // namespace tilefold
