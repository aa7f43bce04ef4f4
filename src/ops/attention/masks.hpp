// The forms in which models hide keys from queries, or bias their scores.
#pragma once

#include "ops/context.hpp"

namespace tilefold {

struct AttentionMask {
  enum class Kind : std::uint8_t {
    added,    ///< numbers of any type
    boolean,  ///< sets a score to `fill` where it is not `keep`
    padding,  ///< int32, and adds `fill` where it is not positive
    ends,     ///< an int32 for each batch, and adds `fill` from that key on
    bounds,   ///< the same, and then a second int32 for each batch, before which it adds `fill` too
  };

  std::size_t input = 0;
  DataType type = DataType::float32;
  /// [batch, heads, queries, keys], with strides of 0 where it repeats. Keys past its last are hidden.
  View view;
  Kind kind = Kind::added;
  bool keep = true;
  float fill = 0;

  /// `offset` is that of the block's first row in `view`, and `column` the one that its first key has there.
  void apply(const RunContext& run, Index offset, Index column, const Block& scores) const;
};

/// An input that is added to scores of this shape, or that hides keys where it is false.
AttentionMask mask_over(const OpContext& op, std::size_t index, const Shape& scores);

/// The `attention_bias` of ONNX Runtime's operators. It has the scores' four axes, and any number of keys.
AttentionMask bias_over(const OpContext& op, std::size_t index, Shape scores);

/// The `mask_index` or `key_padding_mask` of ONNX Runtime's operators.
AttentionMask padding_over(const OpContext& op, std::size_t index, Shape scores, float fill);

}  // namespace tilefold
