// The attention engine. It takes a few queries at a time, so that their scores never leave the cache. Heads
// are read and written in place, and each key and value is packed at most once.
#pragma once

#include <optional>

#include "gemm/panels.hpp"
#include "ops/attention/attention_shape.hpp"
#include "ops/attention/heads.hpp"
#include "ops/engines/staging.hpp"

namespace tilefold {

struct AttentionArgs {
  const float* queries = nullptr;
  const float* keys = nullptr;
  const float* values = nullptr;
  float* output = nullptr;  ///< may be null
  float* scores = nullptr;  ///< planar; may be null
  std::optional<ReviseRows> revise_queries{};
  /// If given, each head's sink: the score of one more key, whose value is zero.
  const float* sinks = nullptr;
  Index sink_step = 1;
};

class Attention {
 public:
  /// Adds its scratch memory and its flops to the node's.
  Attention(OpContext& op, AttentionShape shape);

  /// The masks are inputs of `context`.
  void run(const AttentionArgs& args, SequenceOf sequence_of, const RunContext& context) const;

 private:
  /// The transposed keys and the values of one head, of which those in `packed_keys` are packed.
  struct Head {
    MatrixView keys;
    MatrixView values;
    Range packed_keys;
  };

  /// Consecutive queries of one head, and their scores.
  struct Rows {
    const AttentionArgs& args;
    const RunContext& context;
    int worker;
    Index batch;
    Index head;
    SequenceSpan sequence;
    Range queries;
    Block scores;

    [[nodiscard]] Index offset_in(const View& view) const {
      return batch * view.strides[0] + head * view.strides[1] + queries.begin * view.strides[2];
    }
    [[nodiscard]] Block scores_of(Range keys) const {
      return {scores.data + keys.begin, scores.row_stride, scores.rows, keys.size()};
    }
  };

  [[nodiscard]] Range visible_keys(const Rows& rows, Index row) const;
  [[nodiscard]] Range scored_keys(const Rows& rows, Range queries) const;
  [[nodiscard]] Head load_head(const Rows& rows) const;
  void run_block(const Rows& rows, const Head& head) const;
  [[nodiscard]] Block output_of(const Rows& rows) const;
  [[nodiscard]] Block scaled_queries(const Rows& rows) const;
  void score(const Rows& rows, const Head& head, Range keys) const;
  void output_scores(const Rows& rows, ScoreStage stage) const;
  [[nodiscard]] bool is_wholly_masked(const Rows& rows, Index row) const;
  void softmax(const Rows& rows, Range part, Range keys) const;
  void softmax(const Rows& rows, Range keys) const;
  void weigh_packed(const Rows& rows, const Head& head, Range keys, const MatrixView& weights,
                    const Block& sums, bool adds) const;
  void weigh_run(const Rows& rows, const Head& head, Range keys, const Block& sums) const;
  void weigh_values(const Rows& rows, const Head& head, Range keys) const;

  // Defined in online_softmax.cpp.
  /// False if some row has no ordinary softmax, such as one that is wholly masked. `run_block` must then redo
  /// them.
  [[nodiscard]] bool stream_block(const Rows& rows, const Head& head) const;
  void stream_keys(const Rows& rows, const Head& head, Range keys, const float* queries, float* peaks,
                   float* totals) const;
  void hide_unseen_keys(const Rows& rows, Range keys, const Block& scores) const;

  /// The most queries and keys that the online softmax takes at once. A tile's scores stay in L1, and its
  /// keys and values in L2 while the other queries of the block pass.
  static constexpr Index stream_queries = 192;
  static constexpr Index tile_queries = 24;
  static constexpr Index tile_keys = 256;

  AttentionShape shape_;
  Panels key_panels_;
  Panels value_panels_;
  Index score_stride_;
  Index block_rows_;
  /// A lone query, as in decoding, reads keys and values where they lie.
  bool packs_;
  /// In a block of the online softmax; 0 if that does not apply.
  Index stream_rows_;
  Scratch<float> packed_keys_;
  Scratch<float> packed_values_;
  Scratch<float> scores_;
  Scratch<float> queries_;
  Scratch<double> totals_;
  Scratch<float> peaks_and_totals_;
};

}  // namespace tilefold
