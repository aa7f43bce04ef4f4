#include "ops/registry.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "core/build.hpp"
#include "graph/custom_nodes.hpp"
#include "ops/engines/broadcast.hpp"

namespace tilefold {

constexpr auto name_in = [](const Definition& definition) { return definition.name.view(); };

namespace ops {
namespace {

using enum Layout;
constexpr int latest = 29;
constexpr int any = std::numeric_limits<int>::max();

// Name, domain, opsets, inputs, layout, function.
constexpr Definition definitions[] = {
    {"Abs", "", {1, latest}, {1, 1}, follows, abs},
    {"Acos", "", {7, latest}, {1, 1}, follows, acos},
    {"Acosh", "", {9, latest}, {1, 1}, follows, acosh},
    {"Add", "", {1, latest}, {2, 2}, follows, add},
    {"Affine", "", {1, latest}, {1, 1}, follows, affine},
    {"AffineGrid", "", {20, latest}, {2, 2}, planar, affine_grid},
    {"And", "", {1, latest}, {2, 2}, follows, logical_and},
    {"ArgMax", "", {1, latest}, {1, 1}, follows, arg_max},
    {"ArgMin", "", {1, latest}, {1, 1}, follows, arg_min},
    {"ArrayFeatureExtractor", "ai.onnx.ml", {1, 5}, {2, 2}, planar, array_feature_extractor},
    {"Asin", "", {7, latest}, {1, 1}, follows, asin},
    {"Asinh", "", {9, latest}, {1, 1}, follows, asinh},
    {"Atan", "", {7, latest}, {1, 1}, follows, atan},
    {"Atanh", "", {9, latest}, {1, 1}, follows, atanh},
    {"Attention", "", {23, latest}, {3, 7}, strided, attention},
    {"Attention", "com.microsoft", {1, 1}, {2, 7}, planar, rewritten_at_load},
    {"AveragePool", "", {1, latest}, {1, 1}, channels_last, average_pool},
    {"BatchNormalization", "", {1, latest}, {5, 5}, follows, batch_normalization},
    {"Bernoulli", "", {15, latest}, {1, 1}, planar, bernoulli},
    {"BiasGelu", "com.microsoft", {1, 1}, {2, 2}, follows, bias_gelu},
    {"Binarizer", "ai.onnx.ml", {1, 5}, {1, 1}, planar, binarizer},
    {"BitCast", "", {26, latest}, {1, 1}, planar, bit_cast},
    {"BitShift", "", {11, latest}, {2, 2}, follows, bit_shift},
    {"BitwiseAnd", "", {18, latest}, {2, 2}, follows, bitwise_and},
    {"BitwiseNot", "", {18, latest}, {1, 1}, follows, bitwise_not},
    {"BitwiseOr", "", {18, latest}, {2, 2}, follows, bitwise_or},
    {"BitwiseXor", "", {18, latest}, {2, 2}, follows, bitwise_xor},
    {"BlackmanWindow", "", {17, latest}, {1, 1}, planar, blackman_window},
    {"Cast", "", {1, latest}, {1, 1}, follows, cast},
    {"CastLike", "", {15, latest}, {2, 2}, follows, cast_like},
    {"CausalConvWithState", "", {27, latest}, {2, 4}, planar, causal_conv_with_state},
    {"Ceil", "", {1, latest}, {1, 1}, follows, ceil},
    {"Celu", "", {12, latest}, {1, 1}, follows, celu},
    {"CenterCropPad", "", {18, latest}, {2, 2}, follows, center_crop_pad},
    {"Clip", "", {1, latest}, {1, 3}, follows, clip},
    {"Col2Im", "", {18, latest}, {3, 3}, planar, col2im},
    {"Compress", "", {9, latest}, {2, 2}, planar, compress},
    {"Concat", "", {1, latest}, {1, any}, follows, concatenate},
    {"ConcatFromSequence", "", {11, latest}, {1, 1}, planar, concat_from_sequence},
    {"Constant", "", {1, latest}, {0, 0}, planar, constant},
    {"ConstantFill", "", {1, latest}, {0, 1}, planar, constant_fill},
    {"ConstantOfShape", "", {9, latest}, {1, 1}, planar, constant_of_shape},
    {"Conv", "", {1, latest}, {2, 3}, channels_last, conv},
    {"ConvInteger", "", {10, latest}, {2, 4}, channels_last, conv_integer},
    {"ConvTranspose", "", {1, latest}, {2, 3}, channels_last, conv_transpose},
    {"Cos", "", {7, latest}, {1, 1}, follows, cos},
    {"Cosh", "", {9, latest}, {1, 1}, follows, cosh},
    {"Crop", "", {1, latest}, {1, 1}, view, crop},
    {"CumProd", "", {26, latest}, {2, 2}, planar, cum_prod},
    {"CumSum", "", {11, latest}, {2, 2}, planar, cum_sum},
    {"DFT", "", {17, latest}, {1, 3}, planar, dft},
    {"DeformConv", "", {19, latest}, {3, 5}, channels_last, deform_conv},
    {"DepthToSpace", "", {1, latest}, {1, 1}, view, depth_to_space},
    {"DequantizeLinear", "", {10, latest}, {2, 3}, planar, dequantize_linear},
    {"DequantizeLinear", "com.microsoft", {1, 1}, {2, 3}, planar, rewritten_at_load},
    {"DequantizePacked", "", {29, latest}, {1, 1}, planar, dequantize_packed},
    {"Det", "", {11, latest}, {1, 1}, planar, det},
    {"Div", "", {1, latest}, {2, 2}, follows, div},
    {"Dropout", "", {1, latest}, {1, 3}, view, dropout},
    {"DynamicQuantizeLSTM", "com.microsoft", {1, 1}, {12, 12}, planar, rewritten_at_load},
    {"DynamicQuantizeLinear", "", {11, latest}, {1, 1}, follows, dynamic_quantize_linear},
    {"DynamicQuantizeMatMul", "com.microsoft", {1, 1}, {3, 5}, planar, rewritten_at_load},
    {"DynamicSlice", "", {1, latest}, {3, 4}, view, dynamic_slice},
    {"Einsum", "", {12, latest}, {1, any}, strided, einsum},
    {"Elu", "", {1, latest}, {1, 1}, follows, elu},
    {"EmbedLayerNormalization", "com.microsoft", {1, 1}, {7, 9}, planar, embed_layer_normalization},
    {"Equal", "", {1, latest}, {2, 2}, follows, equal},
    {"Erf", "", {9, latest}, {1, 1}, follows, erf},
    {"Exp", "", {1, latest}, {1, 1}, follows, exp},
    {"Expand", "", {8, latest}, {2, 2}, view, expand},
    {"Expm1", "", {29, latest}, {1, 1}, follows, expm1},
    {"EyeLike", "", {9, latest}, {1, 1}, planar, eye_like},
    {"FastGelu", "com.microsoft", {1, 1}, {1, 2}, follows, fast_gelu},
    {"FeatureVectorizer", "ai.onnx.ml", {1, 5}, {1, any}, planar, feature_vectorizer},
    {"Flatten", "", {1, latest}, {1, 1}, view, flatten},
    {"FlexAttention", "ai.onnx.preview", {1, 1}, {3, 3}, planar, rewritten_at_load},
    {"Floor", "", {1, latest}, {1, 1}, follows, floor},
    {"FusedConv", "com.microsoft", {1, 1}, {2, 4}, channels_last, rewritten_at_load},
    {"FusedGemm", "com.microsoft", {1, 1}, {2, 3}, planar, rewritten_at_load},
    {"FusedMatMul", "com.microsoft", {1, 1}, {2, 2}, planar, fused_matmul},
    {"GRU", "", {1, latest}, {3, 6}, planar, gru},
    {"Gather", "", {1, latest}, {2, 2}, planar, gather},
    {"GatherBlockQuantized", "com.microsoft", {1, 1}, {3, 4}, planar, gather_block_quantized},
    {"GatherElements", "", {11, latest}, {2, 2}, planar, gather_elements},
    {"GatherND", "", {11, latest}, {2, 2}, planar, gather_nd},
    {"GeGLU", "", {29, latest}, {2, 2}, follows, geglu},
    {"Gelu", "", {20, latest}, {1, 1}, follows, gelu},
    {"Gelu", "com.microsoft", {1, 1}, {1, 1}, follows, gelu},
    {"Gemm", "", {1, latest}, {2, 3}, planar, gemm},
    {"GlobalAveragePool", "", {1, latest}, {1, 1}, follows, global_average_pool},
    {"GlobalLpPool", "", {2, latest}, {1, 1}, planar, global_lp_pool},
    {"GlobalMaxPool", "", {1, latest}, {1, 1}, follows, global_max_pool},
    {"Greater", "", {1, latest}, {2, 2}, follows, greater},
    {"GreaterOrEqual", "", {12, latest}, {2, 2}, follows, greater_or_equal},
    {"GridSample", "", {16, latest}, {2, 2}, channels_last, grid_sample},
    {"GroupNormalization", "", {18, latest}, {3, 3}, planar, group_normalization},
    {"GroupQueryAttention", "com.microsoft", {1, 1}, {7, 17}, planar, group_query_attention},
    {"GroupedMatMul", "", {29, latest}, {3, 4}, planar, grouped_matmul},
    {"HammingWindow", "", {17, latest}, {1, 1}, planar, hamming_window},
    {"HannWindow", "", {17, latest}, {1, 1}, planar, hann_window},
    {"HardSigmoid", "", {1, latest}, {1, 1}, follows, hard_sigmoid},
    {"HardSwish", "", {14, latest}, {1, 1}, follows, hard_swish},
    {"Hardmax", "", {1, latest}, {1, 1}, planar, hardmax},
    {"Identity", "", {1, latest}, {1, 1}, view, identity},
    {"If", "", {1, latest}, {1, 1}, planar, branch},
    {"ImageScaler", "", {1, latest}, {1, 1}, follows, image_scaler},
    {"Imputer", "ai.onnx.ml", {1, 5}, {1, 1}, planar, imputer},
    {"InstanceNormalization", "", {1, latest}, {3, 3}, planar, instance_normalization},
    {"IsInf", "", {10, latest}, {1, 1}, follows, is_inf},
    {"IsNaN", "", {9, latest}, {1, 1}, follows, is_nan},
    {"LRN", "", {1, latest}, {1, 1}, channels_last, lrn},
    {"LSTM", "", {1, latest}, {3, 8}, planar, lstm},
    {"LabelEncoder", "ai.onnx.ml", {2, 5}, {1, 1}, planar, label_encoder},
    {"LayerNormalization", "", {1, latest}, {2, 3}, planar, layer_normalization},
    {"LeakyRelu", "", {1, latest}, {1, 1}, follows, leaky_relu},
    {"Less", "", {1, latest}, {2, 2}, follows, less},
    {"LessOrEqual", "", {12, latest}, {2, 2}, follows, less_or_equal},
    {"LinearAttention", "", {27, latest}, {3, 6}, planar, linear_attention},
    {"LinearClassifier", "ai.onnx.ml", {1, 5}, {1, 1}, planar, linear_classifier},
    {"LinearRegressor", "ai.onnx.ml", {1, 5}, {1, 1}, planar, linear_regressor},
    {"Log", "", {1, latest}, {1, 1}, follows, log},
    {"Log1p", "", {29, latest}, {1, 1}, follows, log1p},
    {"LogCumSumExp", "", {29, latest}, {1, 1}, planar, log_cum_sum_exp},
    {"LogSoftmax", "", {1, latest}, {1, 1}, planar, log_softmax},
    {"Loop", "", {1, latest}, {2, any}, planar, loop},
    {"LpNormalization", "", {1, latest}, {1, 1}, planar, lp_normalization},
    {"LpPool", "", {2, latest}, {1, 1}, planar, lp_pool},
    {"MatMul", "", {1, latest}, {2, 2}, planar, matmul},
    {"MatMulBnb4", "com.microsoft", {1, 1}, {3, 3}, planar, matmul_bnb4},
    {"MatMulInteger", "", {10, latest}, {2, 4}, planar, matmul_integer},
    {"MatMulIntegerToFloat", "com.microsoft", {1, 1}, {4, 7}, planar, rewritten_at_load},
    {"MatMulNBits", "com.microsoft", {1, 1}, {3, 6}, planar, matmul_nbits},
    {"Max", "", {1, latest}, {1, any}, follows, max},
    {"MaxPool", "", {1, latest}, {1, 1}, channels_last, max_pool},
    {"MaxRoiPool", "", {1, latest}, {2, 2}, channels_last, max_roi_pool},
    {"MaxUnpool", "", {9, latest}, {2, 3}, planar, max_unpool},
    {"Mean", "", {1, latest}, {1, any}, follows, mean},
    {"MeanVarianceNormalization", "", {9, latest}, {1, 1}, planar, mean_variance_normalization},
    {"MelWeightMatrix", "", {17, latest}, {5, 5}, planar, mel_weight_matrix},
    {"Min", "", {1, latest}, {1, any}, follows, min},
    {"Mish", "", {18, latest}, {1, 1}, follows, mish},
    {"Mod", "", {10, latest}, {2, 2}, follows, mod},
    {"Mul", "", {1, latest}, {2, 2}, follows, mul},
    {"MultiHeadAttention", "com.microsoft", {1, 1}, {1, 10}, planar, multi_head_attention},
    {"Multinomial", "", {7, latest}, {1, 1}, planar, multinomial},
    {"Neg", "", {1, latest}, {1, 1}, follows, neg},
    {"NegativeLogLikelihoodLoss", "", {12, latest}, {2, 3}, planar, negative_log_likelihood_loss},
    {"NonMaxSuppression", "", {10, latest}, {2, 5}, planar, non_max_suppression},
    {"NonZero", "", {9, latest}, {1, 1}, planar, non_zero},
    {"Normalizer", "ai.onnx.ml", {1, 5}, {1, 1}, planar, normalizer},
    {"Not", "", {1, latest}, {1, 1}, follows, logical_not},
    {"OneHot", "", {9, latest}, {3, 3}, planar, one_hot},
    {"OneHotEncoder", "ai.onnx.ml", {1, 5}, {1, 1}, planar, one_hot_encoder},
    {"Optional", "", {15, latest}, {0, 1}, view, make_optional},
    {"OptionalGetElement", "", {15, latest}, {1, 1}, view, optional_get_element},
    {"OptionalHasElement", "", {15, latest}, {0, 1}, planar, optional_has_element},
    {"Or", "", {1, latest}, {2, 2}, follows, logical_or},
    {"PRelu", "", {1, latest}, {2, 2}, follows, prelu},
    {"Pack", "", {29, latest}, {1, 1}, planar, pack},
    {"Pad", "", {1, latest}, {1, 4}, follows, pad},
    {"ParametricSoftplus", "", {1, latest}, {1, 1}, follows, parametric_softplus},
    {"Pow", "", {1, latest}, {2, 2}, follows, pow},
    {"QAttention", "com.microsoft", {1, 1}, {5, 9}, planar, rewritten_at_load},
    {"QEmbedLayerNormalization", "com.microsoft", {1, 1}, {18, 18}, planar, quantized_embed_layer_norm},
    {"QGemm", "com.microsoft", {1, 1}, {5, 9}, planar, rewritten_at_load},
    {"QLinearAdd", "com.microsoft", {1, 1}, {7, 8}, planar, rewritten_at_load},
    {"QLinearAveragePool", "com.microsoft", {1, 1}, {4, 5}, planar, rewritten_at_load},
    {"QLinearConcat", "com.microsoft", {1, 1}, {5, any}, planar, rewritten_at_load},
    {"QLinearConv", "", {10, latest}, {8, 9}, planar, rewritten_at_load},
    {"QLinearGlobalAveragePool", "com.microsoft", {1, 1}, {4, 5}, planar, rewritten_at_load},
    {"QLinearLeakyRelu", "com.microsoft", {1, 1}, {4, 5}, planar, rewritten_at_load},
    {"QLinearMatMul", "", {10, latest}, {8, 8}, planar, rewritten_at_load},
    {"QLinearMul", "com.microsoft", {1, 1}, {7, 8}, planar, rewritten_at_load},
    {"QLinearSigmoid", "com.microsoft", {1, 1}, {4, 5}, planar, rewritten_at_load},
    {"QLinearSoftmax", "com.microsoft", {1, 1}, {4, 5}, planar, rewritten_at_load},
    {"QLinearWhere", "com.microsoft", {1, 1}, {9, 9}, planar, rewritten_at_load},
    {"QuantizeLinear", "", {10, latest}, {2, 3}, planar, quantize_linear},
    {"QuantizeLinear", "com.microsoft", {1, 1}, {2, 3}, planar, rewritten_at_load},
    {"QuickGelu", "com.microsoft", {1, 1}, {1, 1}, follows, quick_gelu},
    {"RMSNormalization", "", {23, latest}, {2, 2}, planar, rms_normalization},
    {"RNN", "", {1, latest}, {3, 6}, planar, rnn},
    {"RandomNormal", "", {1, latest}, {0, 0}, planar, random_normal},
    {"RandomNormalLike", "", {1, latest}, {1, 1}, strided, random_normal},
    {"RandomUniform", "", {1, latest}, {0, 0}, planar, random_uniform},
    {"RandomUniformLike", "", {1, latest}, {1, 1}, strided, random_uniform},
    {"Range", "", {11, latest}, {3, 3}, planar, range},
    {"Reciprocal", "", {1, latest}, {1, 1}, follows, reciprocal},
    {"ReduceL1", "", {1, latest}, {1, 2}, follows, reduce_l1},
    {"ReduceL2", "", {1, latest}, {1, 2}, follows, reduce_l2},
    {"ReduceLogSum", "", {1, latest}, {1, 2}, follows, reduce_log_sum},
    {"ReduceLogSumExp", "", {1, latest}, {1, 2}, follows, reduce_log_sum_exp},
    {"ReduceMax", "", {1, latest}, {1, 2}, follows, reduce_max},
    {"ReduceMean", "", {1, latest}, {1, 2}, follows, reduce_mean},
    {"ReduceMin", "", {1, latest}, {1, 2}, follows, reduce_min},
    {"ReduceProd", "", {1, latest}, {1, 2}, follows, reduce_prod},
    {"ReduceSum", "", {1, latest}, {1, 2}, follows, reduce_sum},
    {"ReduceSumSquare", "", {1, latest}, {1, 2}, follows, reduce_sum_square},
    {"Relu", "", {1, latest}, {1, 1}, follows, relu},
    {"Reshape", "", {1, latest}, {1, 2}, view, reshape},
    {"Resize", "", {10, latest}, {2, 4}, follows, resize},
    {"ReverseSequence", "", {10, latest}, {2, 2}, planar, reverse_sequence},
    {"RoiAlign", "", {10, latest}, {3, 3}, channels_last, roi_align},
    {"RotaryEmbedding", "", {23, latest}, {3, 4}, strided, rotary_embedding},
    {"RotaryEmbedding", "com.microsoft", {1, 1}, {4, 4}, strided, contrib_rotary_embedding},
    {"Round", "", {11, latest}, {1, 1}, follows, round},
    {"STFT", "", {17, latest}, {2, 4}, planar, stft},
    {"SVMClassifier", "ai.onnx.ml", {1, 5}, {1, 1}, planar, svm_classifier},
    {"SVMRegressor", "ai.onnx.ml", {1, 5}, {1, 1}, planar, svm_regressor},
    {"ScaledTanh", "", {1, latest}, {1, 1}, follows, scaled_tanh},
    {"Scaler", "ai.onnx.ml", {1, 5}, {1, 1}, planar, scaler},
    {"Scan", "", {9, latest}, {1, any}, planar, scan},
    {"Scatter", "", {9, latest}, {3, 3}, planar, scatter_elements},
    {"ScatterElements", "", {11, latest}, {3, 3}, planar, scatter_elements},
    {"ScatterND", "", {11, latest}, {3, 3}, planar, scatter_nd},
    {"Selu", "", {1, latest}, {1, 1}, follows, selu},
    {"SequenceAt", "", {11, latest}, {2, 2}, planar, sequence_at},
    {"SequenceConstruct", "", {11, latest}, {1, any}, planar, sequence_construct},
    {"SequenceEmpty", "", {11, latest}, {0, 0}, planar, sequence_empty},
    {"SequenceErase", "", {11, latest}, {1, 2}, planar, sequence_erase},
    {"SequenceInsert", "", {11, latest}, {2, 3}, planar, sequence_insert},
    {"SequenceLength", "", {11, latest}, {1, 1}, planar, sequence_length},
    {"SequenceMap", "", {17, latest}, {1, any}, planar, sequence_map},
    {"Shape", "", {1, latest}, {1, 1}, planar, shape},
    {"Shrink", "", {9, latest}, {1, 1}, follows, shrink},
    {"Sigmoid", "", {1, latest}, {1, 1}, follows, sigmoid},
    {"Sign", "", {9, latest}, {1, 1}, follows, sign},
    {"SimplifiedLayerNormalization", "", {1, latest}, {2, 2}, planar, rms_normalization},
    {"Sin", "", {7, latest}, {1, 1}, follows, sin},
    {"Sinh", "", {9, latest}, {1, 1}, follows, sinh},
    {"Size", "", {1, latest}, {1, 1}, planar, size},
    {"SkipLayerNormalization", "com.microsoft", {1, 1}, {3, 5}, planar, skip_layer_normalization},
    {"SkipSimplifiedLayerNormalization", "com.microsoft", {1, 1}, {3, 4}, planar, skip_rms_normalization},
    {"Slice", "", {1, latest}, {1, 5}, view, slice},
    {"Softmax", "", {1, latest}, {1, 1}, follows, softmax},
    {"SoftmaxCrossEntropyLoss", "", {12, latest}, {2, 3}, planar, softmax_cross_entropy_loss},
    {"Softplus", "", {1, latest}, {1, 1}, follows, softplus},
    {"Softsign", "", {1, latest}, {1, 1}, follows, softsign},
    {"SpaceToDepth", "", {1, latest}, {1, 1}, view, space_to_depth},
    {"Split", "", {1, latest}, {1, 2}, view, split},
    {"SplitToSequence", "", {11, latest}, {1, 2}, planar, split_to_sequence},
    {"Sqrt", "", {1, latest}, {1, 1}, follows, sqrt},
    {"Squeeze", "", {1, latest}, {1, 2}, view, squeeze},
    {"Sub", "", {1, latest}, {2, 2}, follows, sub},
    {"Sum", "", {1, latest}, {1, any}, follows, sum},
    {"SwiGLU", "", {28, latest}, {2, 2}, follows, swiglu},
    {"Swish", "", {24, latest}, {1, 1}, follows, swish},
    {"Tan", "", {7, latest}, {1, 1}, follows, tan},
    {"Tanh", "", {1, latest}, {1, 1}, follows, tanh},
    {"TensorScatter", "", {24, latest}, {2, 3}, planar, tensor_scatter},
    {"TfIdfVectorizer", "", {9, latest}, {1, 1}, planar, tf_idf_vectorizer},
    {"ThresholdedRelu", "", {1, latest}, {1, 1}, follows, thresholded_relu},
    {"Tile", "", {1, latest}, {2, 3}, view, tile},
    {"TopK", "", {1, latest}, {1, 2}, planar, top_k},
    {"Transpose", "", {1, latest}, {1, 1}, view, transpose},
    {"TreeEnsemble", "ai.onnx.ml", {5, 5}, {1, 1}, planar, tree_ensemble},
    {"TreeEnsembleClassifier", "ai.onnx.ml", {1, 5}, {1, 1}, planar, tree_ensemble},
    {"TreeEnsembleRegressor", "ai.onnx.ml", {1, 5}, {1, 1}, planar, tree_ensemble},
    {"Trilu", "", {14, latest}, {1, 2}, planar, trilu},
    {"Unique", "", {11, latest}, {1, 1}, planar, unique},
    {"Unpack", "", {29, latest}, {2, 2}, planar, unpack},
    {"Unsqueeze", "", {1, latest}, {1, 2}, view, unsqueeze},
    {"Upsample", "", {1, latest}, {1, 2}, follows, upsample},
    {"Where", "", {9, latest}, {3, 3}, follows, where},
    {"Xor", "", {1, latest}, {2, 2}, follows, logical_xor},
    {"ZipMap", "ai.onnx.ml", {1, 5}, {1, 1}, view, zip_map},
};
static_assert(std::ranges::is_sorted(definitions, {}, name_in));

constexpr bool is_kept(const Definition& definition) { return keeps(definition.name.view()); }

/// Only this table reaches the program, so the linker drops the functions that it lacks.
constexpr auto kept_definitions = [] {
  std::array<Definition, std::ranges::count_if(definitions, is_kept)> kept{};
  std::ranges::copy_if(definitions, kept.begin(), is_kept);
  return kept;
}();

/// Lets a small build drop an internal operator whose pattern needs an `op` that the build lacks.
consteval Operator* made_from(std::string_view op, Operator* function) {
  return keeps(op) ? function : nullptr;
}

constexpr Definition internal_definitions[] = {
    {"Attention", "", {}, {3, any}, strided, made_from("Softmax", decomposed_attention)},
    {"ByteMatMul", "", {}, {2, 2}, strided, has_fast_bytes ? byte_matmul : nullptr},
    {"CachedAttention", "", {}, {11, 11}, strided, has_state ? cached_attention : nullptr},
    {"GroupMoments", "", {}, {3, 3}, strided, has_group_normalization ? group_moments : nullptr},
    {"IntegerConv", "", {}, {6, 6}, channels_last, has_integer_layers ? scaled_conv_integer : nullptr},
    {"IntegerMatMul", "", {}, {6, 6}, planar, has_integer_layers ? scaled_matmul_integer : nullptr},
    {"LayerNormalization", "", {}, {3, 3}, planar, made_from("ReduceMean", layer_normalization)},
    {"LookUp", "", {}, {1, 1}, follows, has_fast_bytes ? look_up : nullptr},
    {"LowBitMatMul", "", {}, {6, 6}, planar, made_from("DequantizeLinear", dequantizing_matmul)},
    {"RMSNormalization", "", {}, {3, 3}, planar, made_from("ReduceMean", rms_normalization)},
    {"RotaryEmbedding", "", {}, {3, 3}, strided, made_from("Concat", decomposed_rotary_embedding)},
    {"Scale", "", {}, {1, 2}, planar, has_quantization ? checked_scale : nullptr},
    {"ScaleProduct", "", {}, {2, 2}, planar, has_quantization ? scale_product : nullptr},
    {"SelfAttention", "", {}, {7, 7}, planar, has_self_attention ? self_attention : nullptr},
    {"UnpackNarrow", "", {}, {1, 1}, planar, unpack_narrow},
};
constexpr Definition custom_definition{"", "", {}, {0, any}, planar, has_custom_operators ? custom : nullptr};
constexpr Definition formula_definition{"", "", {}, {1, any}, follows, fused_formula};

}  // namespace

Kernel rewritten_at_load(OpContext& op) {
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

}  // namespace ops

namespace {

struct Missing {
  std::size_t nodes = 0;
  std::string first_node;
};

void find_missing(const Graph& graph, std::map<std::string, Missing>& missing) {
  for (const Node& node : graph.nodes) {
    if (!node.internal && find_definition(node) == nullptr) {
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

std::span<const Definition> all_definitions() { return ops::kept_definitions; }

const Definition* find_definition(const Node& node) {
  if (!node.formula.empty()) return &ops::formula_definition;
  if (node.internal) {
    if (custom_operator_of(node) != nullptr) return &ops::custom_definition;
    const auto* found = std::ranges::find(ops::internal_definitions, node.op, name_in);
    return found != std::end(ops::internal_definitions) ? found : nullptr;
  }
  for (const Definition& entry : std::ranges::equal_range(ops::kept_definitions, node.op, {}, name_in)) {
    if (entry.domain.view() == node.domain && entry.opsets.contains(node.opset)) return &entry;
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
