// Products of floats with weights of 4 or 8 bits.
#include <bit>
#include <cmath>

#include "gemm/low_bit_gemm.hpp"
#include "onnx/four_bit.hpp"
#include "ops/engines/fused_epilogue.hpp"
#include "ops/engines/staging.hpp"
#include "ops/environment.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {
namespace {

/// The inputs of both operators, in MatMulNBits's order.
namespace low_bit_input {
constexpr std::size_t a = 0, levels = 1, scales = 2, zero_points = 3, group_indices = 4, bias = 5;
}

const std::uint8_t* constant_bytes(const OpContext& op, std::size_t index) {
  return reinterpret_cast<const std::uint8_t*>(op.constant(index).bytes().data());
}

const float* constant_floats(const OpContext& op, std::size_t index) {
  return op.constant(index).values<float>().data();
}

/// Older files flatten the tensor.
void require_block_shape(const Value& input, const Shape& shape) {
  if (input.shape != Shape{checked_product(shape)}) require_shape(input, shape);
}

struct LowBitLayer {
  Index k = 0;
  Index n = 0;
  LowBitWeights weights{};
  /// Quantizers that work in blocks give a scale the sign of the block's largest weight, or 0 if it has none.
  bool signed_scales = true;
  float bias_factor = 1;
  /// Begins a complaint about the scales, if they come from another node.
  std::string scales_source{};
};

void check_low_bit_numbers(const OpContext& op, const LowBitLayer& layer) {
  for (const float scale : op.constant(low_bit_input::scales).values<float>()) {
    if (std::isfinite(scale) && (layer.signed_scales || scale > 0)) continue;
    fail(layer.scales_source, "a scale must be ", layer.signed_scales ? "" : "positive and ",
         "finite, but one is ", scale);
  }
  if (layer.weights.real_zero_points.data == nullptr) return;
  for (const float zero : op.constant(low_bit_input::zero_points).values<float>()) {
    if (!std::isfinite(zero)) fail("a zero point must be finite, but one is ", zero);
  }
}

Kernel multiply_low_bit(OpContext& op, const LowBitLayer& layer) {
  namespace input = low_bit_input;
  Shape result = op.float_input(input::a).shape;
  require(!result.empty() && result.back() == layer.k, "cannot multiply ", result, " by ",
          Shape{layer.k, layer.n});
  const GemmShape shape{count_between(result, 0, result.size() - 1), layer.n, layer.k};
  result.back() = shape.n;
  op.set_output(DataType::float32, result);
  op.traits.fusable = {.channel_axis = result.size() - 1, .row_reshapes = true};
  for (std::size_t index = input::levels; index <= input::bias; ++index) {
    if (op.has_own_input(index)) op.traits.packed_inputs.push_back(index);
  }
  std::vector<double> bias;
  if (op.has_own_input(input::bias)) bias = op.constant_reals(input::bias);
  if (op.shapes_only()) return {};

  if (bias.size() == 1) bias = std::vector(static_cast<std::size_t>(shape.n), bias[0]);
  for (double& value : bias) value *= layer.bias_factor;
  Weights shared{.scale = op.node().fusion.scale, .cache = op.environment().cache()};
  std::string origin = op.node().op;
  for (const std::size_t index : {input::zero_points, input::scales, input::levels}) {
    if (!op.has_own_input(index)) continue;
    shared.id = op.input(index).weight_id;
    if (shared.id == 0) shared.cache = nullptr;
    origin += concat(" ", shared.id);
  }
  const LowBitGemm product(*op.environment().backend().kernels, shape, layer.weights, shared, origin,
                           [&] { check_low_bit_numbers(op, layer); });
  const double flops = 2 * static_cast<double>(shape.m * shape.n) * static_cast<double>(shape.k);
  op.info = {product.workspace_bytes(), product.packed_bytes(), product.algorithm(), flops};
  return [product, epilogue = FusedEpilogue(op.node().fusion, bias, shape.n)](const RunContext& run) {
    product.run(run.input(input::a), run.output(), epilogue.bind(run), run.workers);
  };
}

}  // namespace

Kernel matmul_nbits(OpContext& op) {
  namespace input = low_bit_input;
  LowBitLayer layer{.k = op.integer("K"), .n = op.integer("N")};
  const Index bits = op.integer("bits", 4);
  const Index block = op.integer("block_size");
  require(layer.k >= 0 && layer.n >= 0, "attributes 'K' and 'N' cannot be negative");
  require(bits == 4 || bits == 8, "attribute 'bits' must be 4 or 8, not ", bits);
  require(block >= 16 && std::has_single_bit(static_cast<std::size_t>(block)),
          "attribute 'block_size' must be a power of two from 16 on, not ", block);
  require(op.integer("weight_prepacked", 0) == 0, "attribute 'weight_prepacked' is not supported");
  require(!op.has_own_input(input::group_indices), "input 'g_idx' is not supported");
  op.ignore("accuracy_level");  // it allows less than float32, and asks for no more

  const Index blocks = ceil_div(layer.k, block);
  const Index per_byte = 8 / bits;
  const Value& levels = op.input(input::levels);
  require(levels.type == DataType::uint8, "the weights must be uint8, not ", levels.type);
  require_shape(levels, {layer.n, blocks, block / per_byte});
  require_block_shape(op.float_input(input::scales), {layer.n, blocks});
  if (op.has_own_input(input::bias)) require_shape(op.float_input(input::bias), {layer.n});

  LowBitWeights& b = layer.weights;
  if (op.has_own_input(input::zero_points)) {
    if (const Value& zeros = op.input(input::zero_points); zeros.type == DataType::uint8) {
      require_block_shape(zeros, {layer.n, ceil_div(blocks, per_byte)});
      b.zero_points = {constant_bytes(op, input::zero_points), 1, round_up(blocks, per_byte)};
    } else {
      require_block_shape(op.float_input(input::zero_points), {layer.n, blocks});
      b.real_zero_points = {constant_floats(op, input::zero_points), 1, blocks};
    }
  }
  b.bits = static_cast<int>(bits);
  b.block = block;
  b.levels = {constant_bytes(op, input::levels), 1, blocks * block};
  b.scales = {constant_floats(op, input::scales), 1, blocks};
  b.zero_point = 1 << (bits - 1);
  return multiply_low_bit(op, layer);
}

// The pass has checked the weights' types and shapes.
Kernel dequantizing_matmul(OpContext& op) {
  namespace input = low_bit_input;
  const auto& given = op.parameters<LowBitParameters>();
  LowBitLayer layer{.k = given.k,
                    .n = given.n,
                    .signed_scales = given.block > 0 && given.bits == 4,
                    .bias_factor = given.beta,
                    .scales_source = given.source + ": "};
  LowBitWeights& b = layer.weights;
  b.bits = given.bits;
  b.is_signed = given.is_signed;
  b.block = given.block > 0 ? given.block : given.k;
  b.factor = given.alpha;

  const auto strides_for = [&](Index rows) -> SmallIntegers {
    return {nullptr, given.transposed ? 1 : layer.n, given.transposed ? rows : 1};
  };
  b.levels = strides_for(layer.k);
  b.levels.data = constant_bytes(op, input::levels);
  if (op.float_input(input::scales).count() > 1) b.zero_points = strides_for(ceil_div(layer.k, b.block));
  b.scales = {constant_floats(op, input::scales), b.zero_points.row_stride, b.zero_points.column_stride};
  if (op.has_own_input(input::zero_points)) b.zero_points.data = constant_bytes(op, input::zero_points);
  if (op.has_own_input(input::bias)) static_cast<void>(op.float_input(input::bias));
  return multiply_low_bit(op, layer);
}

Kernel unpack_int4(OpContext& op) {
  const auto& form = op.parameters<FourBitForm>();
  op.set_output(form.is_signed ? DataType::int8 : DataType::uint8, form.shape);
  return [count = op.output().count(), sign = form.is_signed ? 8 : 0](const RunContext& run) {
    const auto* from = run.input<std::uint8_t>(0);
    auto* to = run.output<std::uint8_t>();
    for (Index i = 0; i < count; ++i)
      to[i] = static_cast<std::uint8_t>(((from[i >> 1] >> (i & 1) * 4 & 15) ^ sign) - sign);
  };
}

}  // namespace tilefold::ops
