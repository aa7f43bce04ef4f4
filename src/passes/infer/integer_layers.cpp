#include "passes/infer/integer_layers.hpp"

#include <algorithm>
#include <cmath>

#include "core/bytes.hpp"
#include "core/denormals.hpp"
#include "gemm/integer/driver.hpp"
#include "ops/internal.hpp"
#include "ops/invoke.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/decomposition.hpp"
#include "passes/patterns.hpp"
#include "passes/weights.hpp"

namespace tilefold {
namespace {

/// The weights' axis of output channels, for a layer that has an integer form.
std::optional<std::size_t> output_axis(const Node& layer, std::size_t rank) {
  if (layer.op == "Conv") return rank >= 3 && rank <= 5 ? std::optional<std::size_t>(0) : std::nullopt;
  AttributeReader attributes{layer.attributes};
  std::int64_t transposed = 0;
  if (layer.op == "Gemm") {
    if (attributes.take<float>("alpha", 1) != 1 || attributes.take<float>("beta", 1) != 1 ||
        attributes.take("transA", 0) != 0)
      return {};
    transposed = attributes.take("transB", 0);
  }
  if (rank != 2 || !attributes.rest.empty() || (transposed != 0 && transposed != 1)) return {};
  return transposed == 1 ? 0 : 1;
}

/// The products may be denormal, whatever mode the planning thread is in.
std::vector<float> scaled_by(std::span<const float> scales, float factor) {
  const FlushDenormals restore;
  keep_denormals();
  std::vector<float> products;
  for (const float scale : scales) products.push_back(scale * factor);
  return products;
}

/// Whether the scale stays finite when a fused QuantizeLinear divides it by an ordinary one.
bool is_moderate(float scale) { return std::abs(scale) <= 0x1p60F; }

ValueId third_input(const Node& node) { return node.inputs.size() > 2 ? node.inputs[2] : no_value; }

}  // namespace

void IntegerLayers::remember(const Node& node) {
  if (node.traits.as<kind::Dequantize>() || node.traits.as<kind::DequantizePerAxis>())
    dequantizers_.insert_or_assign(node.outputs[0], node);
}

const Node* IntegerLayers::dequantizer(const Node& layer, std::size_t input) const {
  const auto found = dequantizers_.find(layer.inputs[input]);
  return found != dequantizers_.end() ? &found->second : nullptr;
}

std::optional<Node> IntegerLayers::lowered(const Node& layer) {
  if (!takes_weights(layer)) return {};
  const Node* x = dequantizer(layer, 0);
  const Node* w = dequantizer(layer, 1);
  const auto* quantization = kind_of<kind::Dequantize>(x);
  if (quantization == nullptr || w == nullptr) return {};
  const Value& weights = graph_.values[w->inputs[0]];
  if (!has_constant_inputs(graph_, *w) || !is_byte(weights.type) || weights.count() == 0 ||
      graph_.values[w->inputs[1]].type != DataType::float32 ||
      graph_.values[w->outputs[0]].type != DataType::float32) {
    return {};
  }

  const std::optional<std::size_t> axis = output_axis(layer, weights.rank());
  const auto* per_axis = kind_of<kind::DequantizePerAxis>(w);
  if (!axis || (per_axis != nullptr && per_axis->axis != *axis)) return {};
  const Index channels = weights.shape[*axis];
  if (weights.count() / channels > max_exact_depth) return {};
  const ValueId bias = third_input(layer);
  if (bias != no_value) {
    const Value& given = graph_.values[bias];
    if (!given.constant || given.type != DataType::float32 || given.count() != channels ||
        (given.rank() > 1 && given.shape != Shape{1, channels})) {
      return {};
    }
  }

  std::vector<float> products =
      scaled_by(graph_.values[w->inputs[1]].constant.value().values<float>(), quantization->scale);
  if (!std::ranges::all_of(products, is_moderate)) return {};
  const Shape shape{std::ssize(products)};
  const ValueId scales = add_constant(graph_, layer.name, Tensor::own(shape, std::move(products)));

  Node integer = layer;
  make_internal(integer, layer.op == "Conv" ? "IntegerConv" : "IntegerMatMul",
                {x->inputs[0], w->inputs[0], bias, third_input(*x), third_input(*w), scales},
                IntegerParameters{.outputs_first = *axis == 0});
  if (layer.op == "Conv") integer.attributes = layer.attributes;
  try {
    integer.traits = describe(integer, operands_of(graph_, integer), environment_).traits;
  } catch (const Error&) {
    return {};  // the float operator reports it, under the name that the file has
  }
  const auto* described = kind_of<kind::IntegerLayer>(&integer);
  return described != nullptr && !described->faster_in_float ? std::optional(std::move(integer))
                                                             : std::nullopt;
}

}  // namespace tilefold
