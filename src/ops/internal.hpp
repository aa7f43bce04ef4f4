// What passes and the internal operators that they make agree on.
#pragma once

#include "ops/operators.hpp"

namespace tilefold {

/// For Attention, whose inputs are Q, K, V and then the masks.
struct AttentionParameters {
  /// A boolean mask sets a score to `fill` where it is not `keep`.
  struct Mask {
    bool keep = true;
    float fill = 0;
  };
  float scale;
  float softcap;
  bool transposed_keys;
  bool replaces_nan;
  std::vector<Mask> masks{};
  /// For operands of three axes, whose first joins a batch and the heads while the masks keep those apart.
  Index batch = 1;
};

/// The inputs of SelfAttention, which has the attributes and outputs of com.microsoft's Attention. The first
/// holds the queries, keys and values side by side. The last two are there only to be checked.
namespace self_attention_input {
enum : std::uint8_t { projected, padding, past, score_bias, past_length, weight_shape, bias_shape };
}

/// The order of attention's output axes. Nearly every model joins the heads next, which then costs nothing.
inline AxisOrder heads_within_positions() { return {0, 2, 1, 3}; }

struct NormalizationParameters {
  Index axis;
  float epsilon;
};

/// For GroupMoments, which has the inputs of GroupNormalization. Its outputs are the mean, factor and shift
/// of each channel of each image.
struct GroupParameters {
  Index groups;
  float epsilon;
};

/// (x - mean) * factor + shift, with its terms in that order.
inline Formula standardizing_formula() {
  return {
      {BinaryOp::subtract, {0}, {1}}, {BinaryOp::multiply, {0, true}, {2}}, {BinaryOp::add, {1, true}, {3}}};
}

/// For LowBitMatMul: alpha * A * weights + beta * bias, with weights of k by n.
struct LowBitParameters {
  Index k;
  Index n;
  bool transposed;
  Index block;  ///< how many of the k rows share a scale; 0 for all
  int bits;     ///< of integers, or 6 for E3M2
  bool is_signed;
  std::string source;  ///< the DequantizeLinear, for messages
  float alpha = 1;
  float beta = 1;
};

struct IntegerParameters {
  bool outputs_first = false;  ///< whether IntegerMatMul's weights are n by k
};

/// For LookUp, which replaces each byte of its input with an entry of a table.
struct TableParameters {
  std::vector<std::uint8_t> table;
  DataType type;  ///< of the output
};

/// For ByteMatMul, which multiplies two computed tensors of bytes, and scales the sums.
struct ByteProductParameters {
  std::int32_t a_zero;
  std::int32_t b_zero;
  float scale;
};

/// The inputs of IntegerConv and IntegerMatMul, which give (x - x_zero) * (weights - weight_zeros) * scales +
/// bias as floats, or as bytes where quantization is fused in. `weight_zeros` and `scales` have one entry, or
/// one for each output channel.
namespace scaled_input {
enum : std::uint8_t { x, weights, bias, x_zero, weight_zeros, scales };
}

}  // namespace tilefold
