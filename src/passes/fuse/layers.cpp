#include <algorithm>
#include <cmath>
#include <utility>

#include "core/memory_account.hpp"
#include "gemm/exactness.hpp"
#include "passes/discontinuities.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

/// Fused inputs follow a layer's own: data, weights and bias.
std::size_t add_input(Node& layer, ValueId id) {
  constexpr std::size_t own_inputs = 3;
  if (layer.inputs.size() < own_inputs) layer.inputs.resize(own_inputs, no_value);
  layer.inputs.push_back(id);
  return layer.inputs.size() - 1;
}

/// One number for each channel of `output`, if `value` is a finite constant that varies only by channel.
std::optional<std::vector<float>> per_channel(const Value& value, const Value& output, std::size_t axis) {
  if (!value.constant) return {};
  const Index step = broadcast_strides(value, output.shape)[axis];
  const std::span<const float> numbers = value.constant->values<float>();
  if (std::ssize(numbers) != (step == 0 ? 1 : output.shape[axis])) return {};
  if (!std::ranges::all_of(numbers,
                           [](float number) { return std::isnormal(number) || std::abs(number) < 1; }))
    return {};
  require_room(output.shape[axis], sizeof(float));
  if (step == 0) return std::vector(static_cast<std::size_t>(output.shape[axis]), numbers[0]);
  return std::vector(numbers.begin(), numbers.end());
}

/// Takes `x op numbers` into the epilogue, if it has a place for that.
bool absorb_constant(Fusion& fusion, BinaryOp op, std::vector<float> numbers) {
  if (op == BinaryOp::prelu) {
    fusion.activation.kind = Activation::Kind::prelu;
    fusion.slopes = std::move(numbers);
    return true;
  }
  fusion.shift.resize(numbers.size());
  if (op == BinaryOp::add || op == BinaryOp::subtract) {
    for (std::size_t i = 0; i < numbers.size(); ++i)
      fusion.shift[i] += op == BinaryOp::add ? numbers[i] : -numbers[i];
    return true;
  }
  if (fusion.residual_input || (op != BinaryOp::multiply && op != BinaryOp::divide)) return false;
  fusion.scale.resize(numbers.size(), 1);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const float factor = op == BinaryOp::multiply ? numbers[i] : 1 / numbers[i];
    fusion.scale[i] *= factor;
    fusion.shift[i] *= factor;
    if (!std::isfinite(fusion.scale[i])) return false;
  }
  return true;
}

class LayerFuser : Patterns {
 public:
  explicit LayerFuser(Graph& graph) : Patterns(graph), graph_(graph), fragile_(find_fragile_values(graph)) {}

  void visit(Node& node) {
    if (node.traits.fusable.gate && absorb_gate(node)) return;
    if (node.traits.fusable.pads) absorb_padding(node);
    if (!node.formula.empty()) join_layer(node);
  }

 private:
  /// Squeeze-and-excitation: the layer scales its input as it reads it.
  bool absorb_gate(Node& layer) {
    const Node* product = sole_step(layer.inputs[0], BinaryOp::multiply);
    if (product == nullptr) return false;
    const Shape& shape = value(layer.inputs[0]).shape;
    Shape gate_shape = shape;
    std::fill(gate_shape.begin() + 2, gate_shape.end(), 1);
    for (const std::size_t side : {0U, 1U}) {
      const ValueId image = product->inputs[side];
      const ValueId gate = product->inputs[1 - side];
      if (value(image).shape != shape || value(gate).shape != gate_shape) continue;
      layer.inputs[0] = image;
      layer.fusion.gate_input = add_input(layer, gate);
      layer.traits.reads_any_layout = false;
      layer.label = product->label + "+" + layer.label;
      return true;
    }
    return false;
  }

  void absorb_padding(Node& layer) {
    const Node* pad = sole_producer(layer.inputs[0]);
    if (!kind_of<kind::ZeroPad>(pad) || value(pad->inputs[0]).count() == 0) return;
    const std::vector<Index>& pads = kind_of<kind::ZeroPad>(pad)->pads;
    const std::size_t rank = pads.size() / 2;
    if (pads[0] + pads[1] + pads[rank] + pads[rank + 1] != 0) return;
    layer.inputs[0] = pad->inputs[0];
    layer.fusion.pads = pads;
    layer.label = pad->label + "+" + layer.label;
  }

  /// Merges a formula into the epilogue of a layer that feeds it.
  void join_layer(Node& node) {
    std::vector<std::size_t> sides = planar_order(node.inputs.size());
    // Prefer the later of two layers, as fusing then reorders fewer nodes.
    if (sides.size() == 2 && position(node.inputs[0]) < position(node.inputs[1])) sides = {1, 0};
    for (const std::size_t side : sides) {
      Node* layer = sole_producer(node.inputs[side]);
      if (layer == nullptr || !absorb_formula(*layer, node, side)) continue;
      constexpr std::size_t longest_label = 200;
      if (layer->label.size() < longest_label) layer->label += "+" + node.label;
      take_place_of(node, *layer);
      return;
    }
  }

  /// A scale goes into the weights and a shift starts the sum, so both round where they did not before.
  [[nodiscard]] bool may_reorder(const Node& layer, BinaryOp op, std::span<const float> numbers,
                                 ValueId result) const {
    const bool scales = op == BinaryOp::multiply || op == BinaryOp::divide;
    if (op == BinaryOp::prelu || (scales && std::ranges::all_of(numbers, is_power_of_two))) return true;
    return !fragile_[result] && !is_exact_layer(graph_, layer);
  }

  /// The layer makes the formula's input `side`. It changes only if its epilogue can take every step.
  bool absorb_formula(Node& layer, const Node& node, std::size_t side) {
    const std::optional<std::size_t> axis = layer.traits.fusable.channel_axis;
    const Value& output = value(node.outputs[0]);
    if (!axis || value(node.inputs[side]).shape != output.shape || output.count() == 0) return false;

    Fusion fusion = layer.fusion;
    ValueId residual = no_value;
    Term running{side};
    for (std::size_t index = 0; index < node.formula.size(); running = {index++, true}) {
      Instruction step = node.formula[index];
      const bool commutes = step.op == BinaryOp::add || step.op == BinaryOp::multiply;
      if (commutes && step.b == running) std::swap(step.a, step.b);
      if (step.a != running || step.b.is_result || fusion.activation.kind != Activation::Kind::identity)
        return false;
      if (step.function) return false;
      if (!step.op) {
        fusion.activation = step.activation;
        continue;
      }
      const Value& other = value(node.inputs[step.b.index]);
      if (auto numbers = per_channel(other, output, *axis)) {
        if (!may_reorder(layer, *step.op, *numbers, node.outputs[0]) ||
            !absorb_constant(fusion, *step.op, std::move(*numbers)))
          return false;
      } else if (step.op == BinaryOp::add && other.shape == output.shape && !fusion.residual_input) {
        residual = node.inputs[step.b.index];
        fusion.residual_input = 0;
      } else {
        return false;
      }
    }
    if (residual != no_value) fusion.residual_input = add_input(layer, residual);
    layer.fusion = std::move(fusion);
    return true;
  }

  const Graph& graph_;
  std::vector<bool> fragile_;
};

}  // namespace

void fuse_layers(Graph& graph) { fuse_with<LayerFuser>(graph); }

}  // namespace tilefold
