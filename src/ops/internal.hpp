// What passes and the internal operators that they make agree on.
#pragma once

#include <array>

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

/// How the store holds all caches of a model. Positions are cut into *tiles*, so that the store fills from
/// its start. A tile has each layer in turn, and a layer each batch entry's heads. A head has its keys,
/// transposed, and then its values, both as the panels of the usual GEMM kernel.
struct CacheFormat {
  CacheFormat(const KernelTable& kernels, DataType element_type)
      : type(element_type), lanes(kernels.lanes), tile(round_up(128, kernels.gemm[0].tile.nr)) {}

  [[nodiscard]] Index head_size(Index key_features, Index value_features) const {
    return checked_product({tile, key_features + round_up(value_features, lanes)});
  }

  DataType type;
  Index lanes;
  Index tile;           ///< in positions
  Index tile_size = 0;  ///< in elements
  Index context = 0;
};

/// For `cache_attention`.
struct CachingRequest {
  CacheFormat format;
  Index past;        ///< the length that the graph's caches have
  ValueId position;  ///< an int64 scalar, for the length that they have in a run
  /// Otherwise masks are dropped unread, and windows are left at 0 for the caller to set.
  bool reads_masks;
};

/// For CachedAttention, which appends its keys and values to the store, and attends causally to all there.
/// Its operands have four axes, or three with the heads side by side.
struct CachedAttentionParameters {
  CacheFormat format;
  Index offset = 0;  ///< of the layer within a tile, in elements
  Index heads = 0;
  Shape keys{};  ///< [batch, heads, new positions, features], as is the next
  Shape values{};
  bool is_packed = false;  ///< whether one operand has the queries, keys and values side by side
  double scale = 1;
  float softcap = 0;
  Index window = 0;        ///< how many keys a query sees, with its own
  bool is_smooth = false;  ///< whether the softmax has a sink of 0
  bool interleaved = false;
  std::array<float, 2> epsilons{};  ///< for the RMS norms of queries and of keys
};
namespace cached_input {
enum : std::uint8_t {
  queries,
  keys,
  values,
  store,
  position,
  cosines,  // this and those after it may be omitted
  sines,
  position_ids,
  sinks,
  query_gain,
  key_gain,
  count
};
}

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
