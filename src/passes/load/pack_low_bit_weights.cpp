// This runs at load, before the weights would be folded into floats. No node has traits by then, so it reads
// attributes. It leaves alone whatever it does not understand, for the operators to compute or to refuse.
#include <algorithm>
#include <optional>
#include <utility>

#include "core/build.hpp"
#include "graph/nesting.hpp"
#include "onnx/narrow_types.hpp"
#include "ops/engines/convert.hpp"
#include "ops/internal.hpp"
#include "ops/registry.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

/// A constant of integers of 2, 4 or 8 bits, or of 6-bit floats in E3M2.
struct StoredLevels {
  ValueId bytes;
  Shape shape;
  int bits;
  bool is_signed;
};

class LowBitFuser : Patterns {
 public:
  using Patterns::Patterns;

  void visit(Node& node) const {
    if (is_a(node, "GatherBlockQuantized")) {
      keep_table_packed(node);
    } else {
      fuse_product(node);
    }
  }

 private:
  static const NarrowForm& form_of(const Node& unpack) {
    return *std::any_cast<NarrowForm>(&unpack.parameters);
  }

  /// The node then reads the bytes of its table and zero points, whose forms become its parameters.
  void keep_table_packed(Node& gather) const {
    const Node* table = producer(gather.inputs[0], "UnpackNarrow");
    const Node* zeros = producer(gather.input(3), "UnpackNarrow");
    if (table == nullptr || (zeros == nullptr && gather.input(3) != no_value)) return;
    std::vector forms{form_of(*table)};
    gather.inputs[0] = table->inputs[0];
    if (zeros != nullptr) {
      forms.push_back(form_of(*zeros));
      gather.inputs[3] = zeros->inputs[0];
    }
    gather.parameters = std::move(forms);
  }

  void fuse_product(Node& product) const {
    const bool is_gemm = is_a(product, "Gemm");
    if (!(is_gemm || is_a(product, "MatMul")) || product.input(0) == no_value) return;

    AttributeReader attributes{product.attributes};
    if (is_gemm && attributes.take("transA", 0) != 0) return;
    bool transposed = is_gemm && attributes.take("transB", 0) != 0;
    const float alpha = is_gemm ? attributes.take<float>("alpha", 1) : 1;
    const float beta = is_gemm ? attributes.take<float>("beta", 1) : 1;
    ValueId weights = product.input(1);
    if (const Node* transpose = producer(weights, "Transpose");
        transpose != nullptr && swaps_two_axes(*transpose)) {
      weights = transpose->inputs[0];
      transposed = !transposed;
    }
    const Node* dequantize = producer(weights, "DequantizeLinear");
    if (dequantize == nullptr || !attributes.rest.empty() || multiplies_integers(product, *dequantize))
      return;

    Node node = make_node(product.name, "LowBitMatMul", {product.inputs[0]}, product.outputs[0]);
    std::optional<LowBitParameters> parameters = take_weights(*dequantize, transposed, node);
    const ValueId bias = product.input(2);
    if (!parameters || (bias != no_value && !is_column_bias(value(bias), parameters->n))) return;
    node.inputs.insert(node.inputs.end(), {no_value, beta != 0 ? bias : no_value});
    parameters->alpha = alpha;
    parameters->beta = beta;
    node.parameters = std::move(*parameters);
    node.internal = true;
    node.label = "DequantizeLinear+" + product.label;
    product = std::move(node);
  }

  static bool is_a(const Node& node, std::string_view op) {
    if (node.op != op || node.outputs.size() != 1) return false;
    const Definition* definition = find_definition(node);
    return definition != nullptr && definition->inputs.contains(std::ssize(node.inputs));
  }

  static bool swaps_two_axes(const Node& transpose) {
    const std::vector<std::int64_t> swap{1, 0};
    AttributeReader attributes{transpose.attributes};
    return attributes.take<std::vector<std::int64_t>>("perm", swap) == swap && attributes.rest.empty();
  }

  static bool is_column_bias(const Value& c, Index n) {
    return c.constant && c.rank() <= 2 && (c.count() == 1 || c.shape == Shape{n} || c.shape == Shape{1, n});
  }

  [[nodiscard]] const Node* producer(ValueId id, std::string_view op) const {
    const Node* node = id != no_value ? Patterns::producer(id) : nullptr;
    return node != nullptr && is_a(*node, op) ? node : nullptr;
  }

  /// 8-bit activations and unblocked 8-bit weights make an integer layer instead.
  [[nodiscard]] bool multiplies_integers(const Node& product, const Node& weights) const {
    const Node* activations = producer(product.inputs[0], "DequantizeLinear");
    if (activations == nullptr || producer(weights.input(0), "UnpackNarrow") != nullptr) return false;
    const ValueId zero = activations->input(2);
    const bool is_wide = zero != no_value && value(zero).constant && size_of(value(zero).type) > 1;
    return !is_wide && AttributeReader{weights.attributes}.take("block_size", 0) == 0;
  }

  [[nodiscard]] std::optional<StoredLevels> levels_of(ValueId id) const {
    if (const Node* unpack = producer(id, "UnpackNarrow")) {
      const NarrowForm& form = form_of(*unpack);
      const bool is_e3m2 = has_compression && form.type.bits == 6 && form.type.exponent_bits == 3;
      if (!form.type.is_integer() && !is_e3m2) return {};
      return StoredLevels{unpack->inputs[0], form.shape, form.type.bits, form.type.is_signed};
    }
    if (id == no_value || !value(id).constant) return {};
    const DataType type = value(id).type;
    if (type != DataType::int8 && type != DataType::uint8) return {};
    return StoredLevels{id, shape(id), 8, type == DataType::int8};
  }

  /// The type and shape of constant scales. Those in E8M0, as microscaling formats have, are yet to be
  /// unpacked.
  [[nodiscard]] std::optional<Value> scales_of(ValueId id) const {
    Value scales = value(id);
    const Node* unpack = has_compression ? producer(id, "UnpackNarrow") : nullptr;
    if (unpack != nullptr) scales.set_shape(form_of(*unpack).type.widened(), form_of(*unpack).shape);
    if ((unpack == nullptr && !scales.constant) || !is_floating(scales.type)) return {};
    return scales;
  }

  /// Adds the weights to `node`'s inputs, if the kernel supports the blocks that their scales cover.
  std::optional<LowBitParameters> take_weights(const Node& dequantize, bool transposed, Node& node) const {
    const std::optional<StoredLevels> levels = levels_of(dequantize.input(0));
    const ValueId scale_id = dequantize.input(1);
    if (!levels || levels->shape.size() != 2 || std::ranges::count(levels->shape, 0) > 0 ||
        scale_id == no_value)
      return {};
    const std::optional<Value> stored_scales = scales_of(scale_id);
    if (!stored_scales) return {};
    const Value& scales = *stored_scales;

    AttributeReader attributes{dequantize.attributes};
    const std::int64_t axis = attributes.take("axis", 1);
    const std::int64_t block = attributes.take("block_size", 0);
    const auto output_type = static_cast<std::int64_t>(scales.type);
    const std::int64_t given_type = attributes.take("output_dtype", output_type);
    if (!attributes.rest.empty() || (given_type != 0 && given_type != output_type)) return {};

    const std::size_t depth_axis = transposed ? 1 : 0;
    const Index k = levels->shape[depth_axis];
    const Index n = levels->shape[1 - depth_axis];
    const auto is_along = [&](std::size_t index) {
      const auto wanted = static_cast<std::int64_t>(index);
      return dequantize.opset >= 13 && (axis == wanted || axis == wanted - 2);
    };
    const auto is_single = [](const Shape& sizes) { return sizes.empty() || sizes == Shape{1}; };
    const auto depth = static_cast<Index>(std::clamp<std::int64_t>(block, 1, k));
    Shape blocks = levels->shape;
    blocks[depth_axis] = ceil_div(k, depth);
    const bool fits = block == 0
                          ? is_single(scales.shape) || (is_along(1 - depth_axis) && scales.shape == Shape{n})
                          : block > 0 && is_along(depth_axis) && scales.shape == blocks &&
                                (depth == k || depth % (levels->bits == 6 ? narrow_slab : 8) == 0);
    if (!fits) return {};

    std::optional<StoredLevels> zeros = levels_of(dequantize.input(2));
    const bool zeros_fit =
        zeros && zeros->bits == levels->bits && zeros->is_signed == levels->is_signed &&
        (zeros->shape == scales.shape || (is_single(zeros->shape) && is_single(scales.shape)));
    if (dequantize.input(2) != no_value && !zeros_fit) return {};
    if (zeros && levels->bits == 6) {
      const auto is_set = [](std::byte byte) { return byte != std::byte{}; };
      if (std::ranges::any_of(value(zeros->bytes).constant->bytes(), is_set)) return {};
      zeros.reset();
    }

    node.inputs.insert(node.inputs.end(), {levels->bytes, scale_id, zeros ? zeros->bytes : no_value});
    return LowBitParameters{
        k, n, transposed, block > 0 ? depth : 0, levels->bits, levels->is_signed, mention(dequantize)};
  }
};

}  // namespace

void pack_low_bit_weights(Graph& graph) { fuse_with<LowBitFuser>(graph); }

}  // namespace tilefold
