#include "ops/registry.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "core/build.hpp"
#include "ops/engines/broadcast.hpp"

namespace tilefold {
namespace {

using enum Layout;
constexpr int latest = 29;
constexpr int any = std::numeric_limits<int>::max();

// Name, domain, opsets, inputs, layout, function.
constexpr Definition definitions[] = {
    {"Abs", "", {6, latest}, {1, 1}, follows, ops::abs},
    {"Acos", "", {7, latest}, {1, 1}, follows, ops::acos},
    {"Acosh", "", {9, latest}, {1, 1}, follows, ops::acosh},
    {"Add", "", {6, latest}, {2, 2}, follows, ops::add},
    {"AffineGrid", "", {20, latest}, {2, 2}, planar, ops::affine_grid},
    {"And", "", {1, latest}, {2, 2}, follows, ops::logical_and},
    {"ArgMax", "", {1, latest}, {1, 1}, follows, ops::arg_max},
    {"ArgMin", "", {1, latest}, {1, 1}, follows, ops::arg_min},
    {"Asin", "", {7, latest}, {1, 1}, follows, ops::asin},
    {"Asinh", "", {9, latest}, {1, 1}, follows, ops::asinh},
    {"Atan", "", {7, latest}, {1, 1}, follows, ops::atan},
    {"Atanh", "", {9, latest}, {1, 1}, follows, ops::atanh},
    {"Attention", "", {23, latest}, {3, 7}, strided, ops::attention},
    {"AveragePool", "", {1, latest}, {1, 1}, channels_last, ops::average_pool},
    {"BatchNormalization", "", {6, latest}, {5, 5}, follows, ops::batch_normalization},
    {"BiasGelu", "com.microsoft", {1, 1}, {2, 2}, follows, ops::bias_gelu},
    {"BitCast", "", {26, latest}, {1, 1}, planar, ops::bit_cast},
    {"BitShift", "", {11, latest}, {2, 2}, follows, ops::bit_shift},
    {"BitwiseAnd", "", {18, latest}, {2, 2}, follows, ops::bitwise_and},
    {"BitwiseNot", "", {18, latest}, {1, 1}, follows, ops::bitwise_not},
    {"BitwiseOr", "", {18, latest}, {2, 2}, follows, ops::bitwise_or},
    {"BitwiseXor", "", {18, latest}, {2, 2}, follows, ops::bitwise_xor},
    {"BlackmanWindow", "", {17, latest}, {1, 1}, planar, ops::blackman_window},
    {"Cast", "", {6, latest}, {1, 1}, follows, ops::cast},
    {"CastLike", "", {15, latest}, {2, 2}, follows, ops::cast_like},
    {"CausalConvWithState", "", {27, latest}, {2, 4}, planar, ops::causal_conv_with_state},
    {"Ceil", "", {6, latest}, {1, 1}, follows, ops::ceil},
    {"Celu", "", {12, latest}, {1, 1}, follows, ops::celu},
    {"CenterCropPad", "", {18, latest}, {2, 2}, follows, ops::center_crop_pad},
    {"Clip", "", {6, latest}, {1, 3}, follows, ops::clip},
    {"Col2Im", "", {18, latest}, {3, 3}, planar, ops::col2im},
    {"Compress", "", {9, latest}, {2, 2}, planar, ops::compress},
    {"Concat", "", {4, latest}, {1, any}, follows, ops::concatenate},
    {"Constant", "", {1, latest}, {0, 0}, planar, ops::constant},
    {"ConstantOfShape", "", {9, latest}, {1, 1}, planar, ops::constant_of_shape},
    {"Conv", "", {1, latest}, {2, 3}, channels_last, ops::conv},
    {"ConvInteger", "", {10, latest}, {2, 4}, channels_last, ops::conv_integer},
    {"ConvTranspose", "", {1, latest}, {2, 3}, channels_last, ops::conv_transpose},
    {"Cos", "", {7, latest}, {1, 1}, follows, ops::cos},
    {"Cosh", "", {9, latest}, {1, 1}, follows, ops::cosh},
    {"CumProd", "", {26, latest}, {2, 2}, planar, ops::cum_prod},
    {"CumSum", "", {11, latest}, {2, 2}, planar, ops::cum_sum},
    {"DFT", "", {17, latest}, {1, 3}, planar, ops::dft},
    {"DeformConv", "", {19, latest}, {3, 5}, channels_last, ops::deform_conv},
    {"DepthToSpace", "", {1, latest}, {1, 1}, view, ops::depth_to_space},
    {"DequantizeLinear", "", {10, latest}, {2, 3}, planar, ops::dequantize_linear},
    {"DequantizeLinear", "com.microsoft", {1, 1}, {2, 3}, planar, ops::rewritten_at_load},
    {"Det", "", {11, latest}, {1, 1}, planar, ops::det},
    {"Div", "", {6, latest}, {2, 2}, follows, ops::div},
    {"Dropout", "", {6, latest}, {1, 3}, view, ops::dropout},
    {"DynamicQuantizeLSTM", "com.microsoft", {1, 1}, {12, 12}, planar, ops::rewritten_at_load},
    {"DynamicQuantizeLinear", "", {11, latest}, {1, 1}, follows, ops::dynamic_quantize_linear},
    {"DynamicQuantizeMatMul", "com.microsoft", {1, 1}, {3, 5}, planar, ops::rewritten_at_load},
    {"Einsum", "", {12, latest}, {1, any}, strided, ops::einsum},
    {"Elu", "", {6, latest}, {1, 1}, follows, ops::elu},
    {"Equal", "", {1, latest}, {2, 2}, follows, ops::equal},
    {"Erf", "", {9, latest}, {1, 1}, follows, ops::erf},
    {"Exp", "", {6, latest}, {1, 1}, follows, ops::exp},
    {"Expand", "", {8, latest}, {2, 2}, view, ops::expand},
    {"EyeLike", "", {9, latest}, {1, 1}, planar, ops::eye_like},
    {"FastGelu", "com.microsoft", {1, 1}, {1, 2}, follows, ops::fast_gelu},
    {"Flatten", "", {1, latest}, {1, 1}, view, ops::flatten},
    {"Floor", "", {6, latest}, {1, 1}, follows, ops::floor},
    {"FusedConv", "com.microsoft", {1, 1}, {2, 4}, channels_last, ops::rewritten_at_load},
    {"FusedGemm", "com.microsoft", {1, 1}, {2, 3}, planar, ops::rewritten_at_load},
    {"FusedMatMul", "com.microsoft", {1, 1}, {2, 2}, planar, ops::fused_matmul},
    {"GRU", "", {1, latest}, {3, 6}, planar, ops::gru},
    {"Gather", "", {1, latest}, {2, 2}, planar, ops::gather},
    {"GatherElements", "", {11, latest}, {2, 2}, planar, ops::gather_elements},
    {"GatherND", "", {11, latest}, {2, 2}, planar, ops::gather_nd},
    {"Gelu", "", {20, latest}, {1, 1}, follows, ops::gelu},
    {"Gelu", "com.microsoft", {1, 1}, {1, 1}, follows, ops::gelu},
    {"Gemm", "", {1, latest}, {2, 3}, planar, ops::gemm},
    {"GlobalAveragePool", "", {1, latest}, {1, 1}, follows, ops::global_average_pool},
    {"GlobalLpPool", "", {2, latest}, {1, 1}, planar, ops::global_lp_pool},
    {"GlobalMaxPool", "", {1, latest}, {1, 1}, follows, ops::global_max_pool},
    {"Greater", "", {1, latest}, {2, 2}, follows, ops::greater},
    {"GreaterOrEqual", "", {12, latest}, {2, 2}, follows, ops::greater_or_equal},
    {"GridSample", "", {16, latest}, {2, 2}, channels_last, ops::grid_sample},
    {"GroupNormalization", "", {18, latest}, {3, 3}, planar, ops::group_normalization},
    {"HammingWindow", "", {17, latest}, {1, 1}, planar, ops::hamming_window},
    {"HannWindow", "", {17, latest}, {1, 1}, planar, ops::hann_window},
    {"HardSigmoid", "", {6, latest}, {1, 1}, follows, ops::hard_sigmoid},
    {"HardSwish", "", {14, latest}, {1, 1}, follows, ops::hard_swish},
    {"Hardmax", "", {1, latest}, {1, 1}, planar, ops::hardmax},
    {"Identity", "", {1, latest}, {1, 1}, view, ops::identity},
    {"If", "", {1, latest}, {1, 1}, planar, ops::branch},
    {"InstanceNormalization", "", {6, latest}, {3, 3}, planar, ops::instance_normalization},
    {"IsInf", "", {10, latest}, {1, 1}, follows, ops::is_inf},
    {"IsNaN", "", {9, latest}, {1, 1}, follows, ops::is_nan},
    {"LRN", "", {1, latest}, {1, 1}, channels_last, ops::lrn},
    {"LSTM", "", {1, latest}, {3, 8}, planar, ops::lstm},
    {"LayerNormalization", "", {1, latest}, {2, 3}, planar, ops::layer_normalization},
    {"LeakyRelu", "", {6, latest}, {1, 1}, follows, ops::leaky_relu},
    {"Less", "", {1, latest}, {2, 2}, follows, ops::less},
    {"LessOrEqual", "", {12, latest}, {2, 2}, follows, ops::less_or_equal},
    {"LinearAttention", "", {27, latest}, {3, 6}, planar, ops::linear_attention},
    {"Log", "", {6, latest}, {1, 1}, follows, ops::log},
    {"LogSoftmax", "", {1, latest}, {1, 1}, planar, ops::log_softmax},
    {"Loop", "", {1, latest}, {2, any}, planar, ops::loop},
    {"LpNormalization", "", {1, latest}, {1, 1}, planar, ops::lp_normalization},
    {"LpPool", "", {2, latest}, {1, 1}, planar, ops::lp_pool},
    {"MatMul", "", {1, latest}, {2, 2}, planar, ops::matmul},
    {"MatMulInteger", "", {10, latest}, {2, 4}, planar, ops::matmul_integer},
    {"MatMulIntegerToFloat", "com.microsoft", {1, 1}, {4, 7}, planar, ops::rewritten_at_load},
    {"MatMulNBits", "com.microsoft", {1, 1}, {3, 6}, planar, ops::matmul_nbits},
    {"Max", "", {6, latest}, {1, any}, follows, ops::max},
    {"MaxPool", "", {1, latest}, {1, 1}, channels_last, ops::max_pool},
    {"MaxRoiPool", "", {1, latest}, {2, 2}, channels_last, ops::max_roi_pool},
    {"MaxUnpool", "", {9, latest}, {2, 3}, planar, ops::max_unpool},
    {"Mean", "", {6, latest}, {1, any}, follows, ops::mean},
    {"MeanVarianceNormalization", "", {9, latest}, {1, 1}, planar, ops::mean_variance_normalization},
    {"MelWeightMatrix", "", {17, latest}, {5, 5}, planar, ops::mel_weight_matrix},
    {"Min", "", {6, latest}, {1, any}, follows, ops::min},
    {"Mish", "", {18, latest}, {1, 1}, follows, ops::mish},
    {"Mod", "", {10, latest}, {2, 2}, follows, ops::mod},
    {"Mul", "", {6, latest}, {2, 2}, follows, ops::mul},
    {"Neg", "", {6, latest}, {1, 1}, follows, ops::neg},
    {"NegativeLogLikelihoodLoss", "", {12, latest}, {2, 3}, planar, ops::negative_log_likelihood_loss},
    {"NonMaxSuppression", "", {10, latest}, {2, 5}, planar, ops::non_max_suppression},
    {"NonZero", "", {9, latest}, {1, 1}, planar, ops::non_zero},
    {"Not", "", {1, latest}, {1, 1}, follows, ops::logical_not},
    {"OneHot", "", {9, latest}, {3, 3}, planar, ops::one_hot},
    {"Or", "", {1, latest}, {2, 2}, follows, ops::logical_or},
    {"PRelu", "", {6, latest}, {2, 2}, follows, ops::prelu},
    {"Pad", "", {2, latest}, {1, 4}, follows, ops::pad},
    {"Pow", "", {1, latest}, {2, 2}, follows, ops::pow},
    {"QGemm", "com.microsoft", {1, 1}, {5, 9}, planar, ops::rewritten_at_load},
    {"QLinearAdd", "com.microsoft", {1, 1}, {7, 8}, planar, ops::rewritten_at_load},
    {"QLinearAveragePool", "com.microsoft", {1, 1}, {4, 5}, planar, ops::rewritten_at_load},
    {"QLinearConcat", "com.microsoft", {1, 1}, {5, any}, planar, ops::rewritten_at_load},
    {"QLinearConv", "", {10, latest}, {8, 9}, planar, ops::rewritten_at_load},
    {"QLinearGlobalAveragePool", "com.microsoft", {1, 1}, {4, 5}, planar, ops::rewritten_at_load},
    {"QLinearLeakyRelu", "com.microsoft", {1, 1}, {4, 5}, planar, ops::rewritten_at_load},
    {"QLinearMatMul", "", {10, latest}, {8, 8}, planar, ops::rewritten_at_load},
    {"QLinearMul", "com.microsoft", {1, 1}, {7, 8}, planar, ops::rewritten_at_load},
    {"QLinearSigmoid", "com.microsoft", {1, 1}, {4, 5}, planar, ops::rewritten_at_load},
    {"QLinearSoftmax", "com.microsoft", {1, 1}, {4, 5}, planar, ops::rewritten_at_load},
    {"QLinearWhere", "com.microsoft", {1, 1}, {9, 9}, planar, ops::rewritten_at_load},
    {"QuantizeLinear", "", {10, latest}, {2, 3}, planar, ops::quantize_linear},
    {"QuantizeLinear", "com.microsoft", {1, 1}, {2, 3}, planar, ops::rewritten_at_load},
    {"QuickGelu", "com.microsoft", {1, 1}, {1, 1}, follows, ops::quick_gelu},
    {"RMSNormalization", "", {23, latest}, {2, 2}, planar, ops::rms_normalization},
    {"RNN", "", {1, latest}, {3, 6}, planar, ops::rnn},
    {"Range", "", {11, latest}, {3, 3}, planar, ops::range},
    {"Reciprocal", "", {6, latest}, {1, 1}, follows, ops::reciprocal},
    {"ReduceL1", "", {1, latest}, {1, 2}, follows, ops::reduce_l1},
    {"ReduceL2", "", {1, latest}, {1, 2}, follows, ops::reduce_l2},
    {"ReduceLogSum", "", {1, latest}, {1, 2}, follows, ops::reduce_log_sum},
    {"ReduceLogSumExp", "", {1, latest}, {1, 2}, follows, ops::reduce_log_sum_exp},
    {"ReduceMax", "", {1, latest}, {1, 2}, follows, ops::reduce_max},
    {"ReduceMean", "", {1, latest}, {1, 2}, follows, ops::reduce_mean},
    {"ReduceMin", "", {1, latest}, {1, 2}, follows, ops::reduce_min},
    {"ReduceProd", "", {1, latest}, {1, 2}, follows, ops::reduce_prod},
    {"ReduceSum", "", {1, latest}, {1, 2}, follows, ops::reduce_sum},
    {"ReduceSumSquare", "", {1, latest}, {1, 2}, follows, ops::reduce_sum_square},
    {"Relu", "", {6, latest}, {1, 1}, follows, ops::relu},
    {"Reshape", "", {5, latest}, {2, 2}, view, ops::reshape},
    {"Resize", "", {10, latest}, {2, 4}, follows, ops::resize},
    {"ReverseSequence", "", {10, latest}, {2, 2}, planar, ops::reverse_sequence},
    {"RoiAlign", "", {10, latest}, {3, 3}, channels_last, ops::roi_align},
    {"RotaryEmbedding", "", {23, latest}, {3, 4}, strided, ops::rotary_embedding},
    {"Round", "", {11, latest}, {1, 1}, follows, ops::round},
    {"STFT", "", {17, latest}, {2, 4}, planar, ops::stft},
    {"Scan", "", {9, latest}, {1, any}, planar, ops::scan},
    {"Scatter", "", {9, latest}, {3, 3}, planar, ops::scatter_elements},
    {"ScatterElements", "", {11, latest}, {3, 3}, planar, ops::scatter_elements},
    {"ScatterND", "", {11, latest}, {3, 3}, planar, ops::scatter_nd},
    {"Selu", "", {6, latest}, {1, 1}, follows, ops::selu},
    {"Shape", "", {1, latest}, {1, 1}, planar, ops::shape},
    {"Shrink", "", {9, latest}, {1, 1}, follows, ops::shrink},
    {"Sigmoid", "", {6, latest}, {1, 1}, follows, ops::sigmoid},
    {"Sign", "", {9, latest}, {1, 1}, follows, ops::sign},
    {"SimplifiedLayerNormalization", "", {1, latest}, {2, 2}, planar, ops::rms_normalization},
    {"Sin", "", {7, latest}, {1, 1}, follows, ops::sin},
    {"Sinh", "", {9, latest}, {1, 1}, follows, ops::sinh},
    {"Size", "", {1, latest}, {1, 1}, planar, ops::size},
    {"SkipLayerNormalization", "com.microsoft", {1, 1}, {3, 5}, planar, ops::skip_layer_normalization},
    {"SkipSimplifiedLayerNormalization",
     "com.microsoft",
     {1, 1},
     {3, 4},
     planar,
     ops::skip_rms_normalization},
    {"Slice", "", {1, latest}, {1, 5}, view, ops::slice},
    {"Softmax", "", {1, latest}, {1, 1}, follows, ops::softmax},
    {"SoftmaxCrossEntropyLoss", "", {12, latest}, {2, 3}, planar, ops::softmax_cross_entropy_loss},
    {"Softplus", "", {1, latest}, {1, 1}, follows, ops::softplus},
    {"Softsign", "", {1, latest}, {1, 1}, follows, ops::softsign},
    {"SpaceToDepth", "", {1, latest}, {1, 1}, view, ops::space_to_depth},
    {"Split", "", {2, latest}, {1, 2}, view, ops::split},
    {"Sqrt", "", {6, latest}, {1, 1}, follows, ops::sqrt},
    {"Squeeze", "", {1, latest}, {1, 2}, view, ops::squeeze},
    {"Sub", "", {6, latest}, {2, 2}, follows, ops::sub},
    {"Sum", "", {6, latest}, {1, any}, follows, ops::sum},
    {"SwiGLU", "", {28, latest}, {2, 2}, follows, ops::swiglu},
    {"Swish", "", {24, latest}, {1, 1}, follows, ops::swish},
    {"Tan", "", {7, latest}, {1, 1}, follows, ops::tan},
    {"Tanh", "", {6, latest}, {1, 1}, follows, ops::tanh},
    {"TensorScatter", "", {24, latest}, {2, 3}, planar, ops::tensor_scatter},
    {"ThresholdedRelu", "", {10, latest}, {1, 1}, follows, ops::thresholded_relu},
    {"Tile", "", {6, latest}, {2, 2}, view, ops::tile},
    {"TopK", "", {1, latest}, {1, 2}, planar, ops::top_k},
    {"Transpose", "", {1, latest}, {1, 1}, view, ops::transpose},
    {"Trilu", "", {14, latest}, {1, 2}, planar, ops::trilu},
    {"Unique", "", {11, latest}, {1, 1}, planar, ops::unique},
    {"Unsqueeze", "", {1, latest}, {1, 2}, view, ops::unsqueeze},
    {"Upsample", "", {7, latest}, {1, 2}, follows, ops::upsample},
    {"Where", "", {9, latest}, {3, 3}, follows, ops::where},
    {"Xor", "", {1, latest}, {2, 2}, follows, ops::logical_xor},
};
static_assert(std::ranges::is_sorted(definitions, {}, &Definition::name));

constexpr bool is_kept(const Definition& definition) { return keeps(definition.name); }

/// Only this table reaches the program, so the linker drops the functions that it lacks.
constexpr auto kept_definitions = [] {
  std::array<Definition, std::ranges::count_if(definitions, is_kept)> kept{};
  std::ranges::copy_if(definitions, kept.begin(), is_kept);
  return kept;
}();

/// For a node that a pass makes only from a pattern that holds `op`.
consteval ops::Operator* made_from(std::string_view op, ops::Operator* function) {
  return keeps(op) ? function : nullptr;
}

constexpr Definition internal_definitions[] = {
    {"Attention", "", {}, {3, any}, strided, made_from("Softmax", ops::decomposed_attention)},
    {"IntegerConv", "", {}, {6, 6}, channels_last, has_integer_layers ? ops::scaled_conv_integer : nullptr},
    {"IntegerMatMul", "", {}, {6, 6}, planar, has_integer_layers ? ops::scaled_matmul_integer : nullptr},
    {"LayerNormalization", "", {}, {3, 3}, planar, made_from("ReduceMean", ops::layer_normalization)},
    {"LowBitMatMul", "", {}, {6, 6}, planar, made_from("DequantizeLinear", ops::dequantizing_matmul)},
    {"RMSNormalization", "", {}, {3, 3}, planar, made_from("ReduceMean", ops::rms_normalization)},
    {"RotaryEmbedding", "", {}, {3, 3}, strided, made_from("Concat", ops::decomposed_rotary_embedding)},
    {"Scale", "", {}, {1, 2}, planar, has_quantization ? ops::checked_scale : nullptr},
    {"UnpackInt4", "", {}, {1, 1}, planar, ops::unpack_int4},
};
constexpr Definition formula_definition{"", "", {}, {1, any}, follows, fused_formula};

struct Missing {
  std::size_t nodes = 0;
  std::string first_node;
};

void find_missing(const Graph& graph, std::map<std::string, Missing>& missing) {
  for (const Node& node : graph.nodes) {
    if (find_definition(node) == nullptr) {
      const std::string name = quote(node.domain.empty() ? node.op : concat(node.domain, ":", node.op));
      Missing& entry = missing[concat(name.substr(1, name.size() - 2), " (opset ", node.opset, ")")];
      if (entry.nodes++ == 0) entry.first_node = node.name;
    }
    for (const Attribute& attribute : node.attributes) {
      const auto* nested = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
      if (nested != nullptr) find_missing(**nested, missing);
    }
  }
}

}  // namespace

Kernel ops::rewritten_at_load(OpContext& op) {
  if constexpr (keeps("FusedConv")) {
    require(op.node().op != "FusedConv",
            "attributes 'activation' and 'activation_params' must give Relu, Sigmoid, Tanh, LeakyRelu, "
            "HardSigmoid or Clip, with its parameters");
  }
  if constexpr (keeps("FusedGemm")) {
    require(op.node().op != "FusedGemm",
            "it must have one output, and attribute 'activation' must name one that ONNX Runtime fuses");
  }
  fail("it cannot have ", op.input_count(), " inputs and ", op.output_count(), " outputs, or hold a graph");
}

std::span<const Definition> all_definitions() { return kept_definitions; }

const Definition* find_definition(const Node& node) {
  if (!node.formula.empty()) return &formula_definition;
  if (node.internal) return std::ranges::find(internal_definitions, node.op, &Definition::name);
  for (const Definition& entry : std::ranges::equal_range(kept_definitions, node.op, {}, &Definition::name)) {
    if (entry.domain == node.domain && entry.opsets.contains(node.opset)) return &entry;
  }
  return nullptr;
}

std::vector<std::string> unsupported_operators(const Graph& graph) {
  std::map<std::string, Missing> missing;
  find_missing(graph, missing);
  std::vector<std::string> lines;
  for (const auto& [name, entry] : missing) {
    lines.push_back(concat(name, " in node ", quote(entry.first_node)));
    if (entry.nodes > 1) lines.back() += concat(" and ", entry.nodes - 1, " more");
  }
  return lines;
}

}  // namespace tilefold
