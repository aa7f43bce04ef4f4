// What attention computes: softmax(scale * Q K' + masks) V, over the keys that each query sees.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "ops/attention/masks.hpp"

namespace tilefold {

/// The stages at which scores can be given out, numbered as ONNX numbers them.
enum class ScoreStage : std::uint8_t { product, capped, masked, softmax };

/// Which rows of the softmax become zeros.
enum class ZeroRows : std::uint8_t { none, wholly_masked, not_a_number };

/// One entry of a batch.
struct SequenceSpan {
  Index keys;                ///< the rest are padding
  Index first_position;      ///< of the first query, among the keys
  Index queries = max_size;  ///< the rest are padding, and give zeros
  Index first_column = 0;    ///< of the first key, in the masks
};

/// Each view is [batch, heads, positions, features]. Several query heads may share a head of keys and values.
struct AttentionShape {
  View queries;
  View keys;
  View values;
  View output{};
  double scale = 1;
  float softcap = 0;  ///< 0 for none
  std::vector<AttentionMask> masks{};
  /// How many keys before and after its own position a query sees.
  Index window_before = max_size;
  Index window_after = max_size;
  bool last_query_sees_all = false;  ///< lifts `window_after` for that query
  ZeroRows zero_rows = ZeroRows::wholly_masked;

  /// If scores are given out: when, for how many keys, and what one that is not seen gets once it is masked.
  ScoreStage output_stage = ScoreStage::product;
  Index output_keys = max_size;
  float hidden_score = -std::numeric_limits<float>::infinity();

  [[nodiscard]] Shape scores() const {
    return {queries.shape[0], queries.shape[1], queries.shape[2], std::min(keys.shape[2], output_keys)};
  }

  /// Throws unless the queries, keys and values suit each other.
  void check_heads() const {
    const Shape& q = queries.shape;
    const Shape& k = keys.shape;
    const Shape& v = values.shape;
    require(k[0] == q[0] && k[1] > 0 && q[1] % k[1] == 0 && k[3] == q[3] &&
                std::equal(k.begin(), k.end() - 1, v.begin()),
            "queries ", q, ", keys ", k, " and values ", v, " do not suit each other");
  }

  /// The keys that any of these queries sees.
  [[nodiscard]] Range visible_keys(const SequenceSpan& sequence, Range rows) const {
    rows.end = std::min(rows.end, sequence.queries);
    if (rows.size() <= 0) return {};
    Index length = sequence.keys;
    for (const AttentionMask& mask : masks)
      length = std::min(length, mask.view.shape[3] - sequence.first_column);
    const Index after = last_query_sees_all && rows.end == queries.shape[2] ? max_size : window_after;
    return Range{rows.begin - window_before, rows.end + after}
        .shifted(sequence.first_position)
        .clamped(length);
  }
};

/// Says what each entry of the batch holds in this run.
using SequenceOf = FunctionRef<SequenceSpan(Index batch)>;

}  // namespace tilefold
