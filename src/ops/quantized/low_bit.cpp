// Products of floats with weights of 2, 4 or 8 bits.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/build.hpp"
#include "core/denormals.hpp"
#include "core/float16.hpp"
#include "core/memory_account.hpp"
#include "core/scales.hpp"
#include "gemm/low_bit_gemm.hpp"
#include "gemm/low_bit_product.hpp"
#include "onnx/narrow_types.hpp"
#include "ops/engines/fused_epilogue.hpp"
#include "ops/engines/staging.hpp"
#include "ops/environment.hpp"
#include "ops/int8_activations.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {
namespace {

/// The inputs of these operators, in MatMulNBits's order.
namespace low_bit_input {
constexpr std::size_t a = 0, levels = 1, scales = 2, zero_points = 3, group_indices = 4, bias = 5;
}

/// What the levels of bitsandbytes stand for, by `quant_type`: FP4, and then NF4.
constexpr float codebooks[2][16] = {
    {0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 1 / 2.0F, 1 / 6.0F, 1 / 4.0F,  //
     -0.0F, -1 / 192.0F, -2 / 3.0F, -1, -1 / 3.0F, -1 / 2.0F, -1 / 6.0F, -1 / 4.0F},
    {-1, -0.696192801F, -0.525073051F, -0.394917488F, -0.284441382F, -0.184773430F, -0.0910500363F, 0,  //
     0.0795802996F, 0.160930201F, 0.246112302F, 0.337915242F, 0.440709829F, 0.562617004F, 0.722956836F, 1}};

const std::uint8_t* constant_bytes(const OpContext& op, std::size_t index) {
  return reinterpret_cast<const std::uint8_t*>(op.constant(index).bytes().data());
}

const float* constant_floats(const OpContext& op, std::size_t index) {
  return op.constant(index).values<float>().data();
}

/// Float16 scales stay so where the layer has a use for them.
const Value& scales_input(const OpContext& op, bool takes_halves) {
  const Value& scales = op.input(low_bit_input::scales);
  return has_compression && takes_halves && scales.type == DataType::float16
             ? scales
             : op.float_input(low_bit_input::scales);
}

void set_scales(const OpContext& op, LowBitWeights& b, Index row_stride, Index column_stride) {
  b.scales = {constant_floats(op, low_bit_input::scales), row_stride, column_stride};
  b.has_half_scales = op.input(low_bit_input::scales).type == DataType::float16;
  if (b.has_half_scales)
    b.half_scales = reinterpret_cast<const Half*>(constant_bytes(op, low_bit_input::scales));
}

/// Older files flatten the tensor.
void require_block_shape(const Value& input, const Shape& shape) {
  if (input.shape != Shape{checked_product(shape)}) require_shape(input, shape);
}

struct LowBitLayer {
  Index k = 0;
  Index n = 0;
  LowBitWeights weights{};
  /// For weights that the low-bit kernels cannot take, and that are expanded to floats instead.
  SharedFunction<float(Index row, Index column)> weight_at{};
  /// If not empty, the weights' rows and A's columns are both taken in this order.
  std::vector<Index> row_order{};
  /// The weights are an empty stand-in, and count as zeros.
  bool omitted = false;
  /// Whether the model lets A be rounded to int8.
  bool allows_int8 = false;
  float bias_factor = 1;
  /// Tells apart the matrices that the same inputs may stand for.
  std::string variant{};
  /// Begins a complaint about the scales, if they come from another node.
  std::string scales_source{};
};

void check_low_bit_numbers(const OpContext& op, const LowBitLayer& layer) {
  if (layer.omitted) return;
  const Value& scales = op.input(low_bit_input::scales);
  const Half* const halves = layer.weights.half_scales;
  const float* const floats = layer.weights.scales.data;
  for (Index i = 0, count = scales.count(); i < count; ++i) {
    const float scale = halves != nullptr ? std::bit_cast<Float16<10>>(halves[i]).single() : floats[i];
    if (!std::isfinite(scale)) fail(layer.scales_source, "a scale must be finite, but one is ", scale);
  }
  if (layer.weights.real_zero_points.data == nullptr) return;
  for (const float zero : op.constant(low_bit_input::zero_points).values<float>()) {
    if (!std::isfinite(zero)) fail("a zero point must be finite, but one is ", zero);
  }
}

/// A byte that says whether the scales are tiny. It is kept with the packed weights, so that a later plan
/// need not page the scales in again.
PackedWeights examine_scales(const OpContext& op) {
  const std::uint64_t id = op.input(low_bit_input::scales).weight_id;
  const Weights scales{.cache = id != 0 ? op.environment().cache() : nullptr, .id = id};
  return scales.packed("are tiny", 1, [&](const Buffer& to) {
    *to.data() = static_cast<std::byte>(are_tiny_scales(op.constant(low_bit_input::scales).values<float>()));
  });
}

using LayerProduct = SharedFunction<void(const RunContext&, const Epilogue&)>;

/// Describes the kernel in `op.info`.
LayerProduct prepare_product(OpContext& op, const LowBitLayer& layer, GemmShape shape, bool is_tiny) {
  namespace input = low_bit_input;
  Weights shared{.scale = op.node().fusion.scale, .cache = op.environment().cache()};
  std::string origin = op.node().op + layer.variant;
  for (const std::size_t index : {input::group_indices, input::zero_points, input::scales, input::levels}) {
    if (!op.has_own_input(index)) continue;
    shared.id = op.input(index).weight_id;
    if (shared.id == 0) shared.cache = nullptr;
    origin += concat(" ", shared.id);
  }
  const auto before_packing = [&] {
    if (is_tiny) keep_denormals();
    check_low_bit_numbers(op, layer);
  };
  const double flops = 2 * static_cast<double>(shape.m * shape.n) * static_cast<double>(shape.k);
  if (!layer.weight_at) {
    const bool allows_int8 = takes_int8(op.environment().options().activations, layer.allows_int8);
    const LowBitProduct product =
        make_low_bit_product(*op.environment().backend().kernels, shape, layer.weights, allows_int8, shared,
                             origin, before_packing);
    op.info = {product.workspace_bytes, product.packed_bytes, product.algorithm, flops};
    const Scratch<float> reordered(op, checked_product({shape.m, std::ssize(layer.row_order)}));
    return [=, multiply = product.run, order = layer.row_order](const RunContext& run,
                                                                const Epilogue& epilogue) {
      const float* a = run.input(input::a);
      if (!order.empty()) {
        float* to = reordered.data(run);
        for (Index row = 0; row < shape.m; ++row) {
          for (const Index column : order) *to++ = a[row * shape.k + column];
        }
        a = reordered.data(run);
      }
      multiply(a, run.output(), epilogue, run.workers);
    };
  }

  const auto bytes = static_cast<std::size_t>(checked_product({shape.k, shape.n, sizeof(float)}));
  const PackedWeights floats =
      shared.packed(concat("floats ", Shape{shape.k, shape.n}, " ", origin), bytes, [&](const Buffer& to) {
        before_packing();
        for (Index column = 0; column < shape.n; ++column) {
          const float factor = shared.scale.empty() ? 1 : shared.scale[static_cast<std::size_t>(column)];
          for (Index row = 0; row < shape.k; ++row)
            to.data<float>()[row * shape.n + column] = layer.weight_at(row, column) * factor;
        }
      });
  const Gemm product(op.environment().backend(), shape);
  op.info = {product.workspace_bytes(), bytes, product.algorithm(), flops};
  return [=](const RunContext& run, const Epilogue& epilogue) {
    product.run({.m = shape.m,
                 .a = {run.input(input::a), shape.k},
                 .b = {floats->data<float>(), shape.n},
                 .c = run.output(),
                 .c_stride = shape.n,
                 .epilogue = epilogue},
                run.workers);
  };
}

Kernel multiply_low_bit(OpContext& op, const LowBitLayer& layer) {
  namespace input = low_bit_input;
  Shape result = op.float_input(input::a).shape;
  require(!result.empty() && result.back() == layer.k, "cannot multiply ", result, " by ",
          Shape{layer.k, layer.n});
  const GemmShape shape{count_between(result, 0, result.size() - 1), layer.n, layer.omitted ? 0 : layer.k};
  result.back() = shape.n;
  op.set_output(DataType::float32, result);
  op.traits.fusable = {.channel_axis = result.size() - 1, .row_reshapes = true};
  for (std::size_t index = input::levels; index <= input::bias; ++index) {
    if (op.has_own_input(index)) op.traits.packed_inputs.push_back(index);
  }
  std::vector<double> bias;
  if (op.has_own_input(input::bias)) bias = op.constant_reals(input::bias);
  static_cast<void>(op.constant(input::scales));  // defers the node if they are not constant
  if (op.shapes_only()) return {};

  // The kernel holds this, as the cache drops what no plan holds.
  const PackedWeights verdict = examine_scales(op);
  const bool is_tiny = verdict->data() != nullptr && *verdict->data() != std::byte{};
  require_room(shape.n, sizeof(double));
  if (bias.size() == 1) bias = std::vector(static_cast<std::size_t>(shape.n), bias[0]);
  for (double& value : bias) value *= layer.bias_factor;
  return [verdict, is_tiny, product = prepare_product(op, layer, shape, is_tiny),
          epilogue = FusedEpilogue(op.node().fusion, bias, shape.n)](const RunContext& run) {
    if (is_tiny) keep_denormals();
    product(run, epilogue.bind(run));
  };
}

Index read_block_size(OpContext& op) {
  const Index block = op.integer("block_size");
  require(block >= 16 && std::has_single_bit(static_cast<std::size_t>(block)),
          "attribute 'block_size' must be a power of two from 16 on, not ", block);
  return block;
}

LowBitLayer read_sizes(OpContext& op) {
  LowBitLayer layer{.k = op.integer("K"), .n = op.integer("N")};
  require(layer.k >= 0 && layer.n >= 0, "attributes 'K' and 'N' cannot be negative");
  const DataType type = op.input(low_bit_input::levels).type;
  require(type == DataType::uint8, "the weights must be uint8, not ", type);
  return layer;
}

/// Whether the weights have the shape that they should, but for some axes of size 0.
bool is_stand_in(const Value& levels, const Shape& shape) {
  return levels.count() == 0 && std::ranges::equal(levels.shape, shape, [](Index given, Index size) {
           return given == 0 || given == size;
         });
}

/// GPTQ names the block of each row of the weights. Sorting the rows by it nearly always gives whole blocks,
/// which can stay low-bit.
void read_group_indices(const OpContext& op, LowBitLayer& layer) {
  const Value& given = index_input(op, low_bit_input::group_indices);
  LowBitWeights& b = layer.weights;
  const Index blocks = ceil_div(layer.k, b.block);
  // Some files have an entry for each row that fills out the last block.
  if (given.shape != Shape{blocks * b.block}) require_shape(given, {layer.k});
  std::vector<Index> groups = op.constant_integers(low_bit_input::group_indices);
  groups.resize(static_cast<std::size_t>(layer.k));

  std::vector<Index> order(groups.size());
  std::vector<Index> filled(static_cast<std::size_t>(blocks));
  bool are_whole = true;
  for (std::size_t row = 0; row < groups.size(); ++row) {
    const Index group = groups[row];
    if (group < 0 || group >= blocks) fail("input 'g_idx' names block ", group, ", but there are ", blocks);
    const Index place = group * b.block + filled[static_cast<std::size_t>(group)]++;
    are_whole = are_whole && place < std::min((group + 1) * b.block, layer.k);
    if (are_whole) order[static_cast<std::size_t>(place)] = static_cast<Index>(row);
  }
  if (are_whole) {
    if (std::ranges::is_sorted(groups)) return;
    layer.row_order = std::move(order);
    b.row_order = layer.row_order.data();
    return;
  }
  layer.variant = concat(" ", b.bits, " bits in blocks of ", b.block);
  layer.weight_at = [=](Index row, Index column) {
    const Index group = groups[static_cast<std::size_t>(row)];
    const auto level = [&](const SmallIntegers& matrix, Index at) {
      return static_cast<float>(code_at(matrix.data, at + column * matrix.column_stride, b.bits));
    };
    auto zero = static_cast<float>(b.zero_point);
    if (b.zero_points.data != nullptr) zero = level(b.zero_points, group);
    if (b.real_zero_points.data != nullptr) zero = b.real_zero_points.data[column * blocks + group];
    return (level(b.levels, row) - zero) * b.scales.data[column * blocks + group];
  };
}

}  // namespace

Kernel matmul_nbits(OpContext& op) {
  namespace input = low_bit_input;
  LowBitLayer layer = read_sizes(op);
  const Index bits = op.integer("bits", 4);
  const Index block = read_block_size(op);
  require(bits == 2 || bits == 4 || bits == 8, "attribute 'bits' must be 2, 4 or 8, not ", bits);
  require(op.integer("weight_prepacked", 0) == 0, ErrorCode::unsupported,
          "attribute 'weight_prepacked' is for GPUs, and is not supported");
  layer.allows_int8 = op.integer("accuracy_level", 0) == int8_accuracy_level;

  const Index blocks = ceil_div(layer.k, block);
  const Index per_byte = 8 / bits;
  const Value& levels = op.input(input::levels);
  const Shape packed_shape{layer.n, blocks, block / per_byte};
  const Value& scales = scales_input(op, !op.has_own_input(input::group_indices));
  if (op.has_own_input(input::bias)) require_shape(op.float_input(input::bias), {layer.n});
  layer.weights.block = block;
  layer.omitted = is_stand_in(levels, packed_shape);
  if (layer.omitted) return multiply_low_bit(op, layer);
  require_shape(levels, packed_shape);
  require_block_shape(scales, {layer.n, blocks});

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
  b.levels = {constant_bytes(op, input::levels), 1, blocks * block};
  set_scales(op, b, 1, blocks);
  b.zero_point = 1 << (bits - 1);
  if (op.has_own_input(input::group_indices)) read_group_indices(op, layer);
  return multiply_low_bit(op, layer);
}

Kernel matmul_bnb4(OpContext& op) {
  namespace input = low_bit_input;
  LowBitLayer layer = read_sizes(op);
  const Index block = read_block_size(op);
  const Index type = op.integer("quant_type");
  require(type == 0 || type == 1, "attribute 'quant_type' must be 0 for FP4 or 1 for NF4, not ", type);
  const bool transposes = op.flag("transB", true);
  op.ignore("training_mode");  // it concerns only gradients
  const Index count = checked_product({layer.n, layer.k});
  // The weights of bitsandbytes are often a column.
  for (const auto& [value, size] : {std::pair{&op.input(input::levels), ceil_div(count, 2)},
                                    {&op.float_input(input::scales), ceil_div(count, block)}}) {
    if (value->count() != size) require_shape(*value, {size});
  }

  LowBitWeights& b = layer.weights;
  b = {.block = block,
       .levels = {constant_bytes(op, input::levels), 1, layer.k},
       .scales = {constant_floats(op, input::scales)},
       .codebook = codebooks[type]};
  layer.variant = concat(" ", Shape{type, block, transposes ? 1 : 0});
  if (!transposes || !LowBitGemm::takes(b, layer.k)) {
    layer.weight_at = [b, transposes, k = layer.k](Index row, Index column) {
      const Index at = transposes ? column * k + row : row * k + column;
      return b.codebook[code_at(b.levels.data, at ^ 1, 4)] * b.scales.data[at / b.block];
    };
  }
  if (!transposes) std::swap(layer.k, layer.n);
  return multiply_low_bit(op, layer);
}

// The pass has checked the weights' types and shapes.
Kernel dequantizing_matmul(OpContext& op) {
  namespace input = low_bit_input;
  const auto& given = op.parameters<LowBitParameters>();
  LowBitLayer layer{
      .k = given.k, .n = given.n, .bias_factor = given.beta, .scales_source = given.source + ": "};
  LowBitWeights& b = layer.weights;
  b.bits = given.bits;
  b.is_signed = given.is_signed;
  if (given.bits == 6) b.kind = Levels::e3m2;
  b.block = given.block > 0 ? given.block : given.k;
  b.factor = given.alpha;

  const auto strides_for = [&](Index rows) -> SmallIntegers {
    return {nullptr, given.transposed ? 1 : layer.n, given.transposed ? rows : 1};
  };
  b.levels = strides_for(layer.k);
  b.levels.data = constant_bytes(op, input::levels);
  if (scales_input(op, b.kind == Levels::integers).count() > 1)
    b.zero_points = strides_for(ceil_div(layer.k, b.block));
  set_scales(op, b, b.zero_points.row_stride, b.zero_points.column_stride);
  if (op.has_own_input(input::zero_points)) b.zero_points.data = constant_bytes(op, input::zero_points);
  if (op.has_own_input(input::bias)) static_cast<void>(op.float_input(input::bias));
  return multiply_low_bit(op, layer);
}

}  // namespace tilefold::ops
