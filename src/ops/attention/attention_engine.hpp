// The attention engine: softmax(scale * Q K' + masks) V, a few queries at a time, so that their scores never
// leave the cache. Heads are read and written in place, and each key and value is packed at most once.
#pragma once

#include <vector>

#include "gemm/panels.hpp"
#include "ops/context.hpp"

namespace tilefold {

struct AttentionMask {
  std::size_t input = 0;
  /// [batch, heads, queries, keys], with strides of 0 where it repeats. Keys past its last are hidden.
  View view;
  /// A boolean mask sets a score to `fill` where it is not `keep`. Any other is added.
  bool is_boolean = false;
  bool keep = true;
  float fill = 0;
};

/// The stages at which scores can be given out, numbered as ONNX numbers them.
enum class ScoreStage : std::uint8_t { product, capped, masked, softmax };

/// Which rows of the softmax become zeros.
enum class ZeroRows : std::uint8_t { none, wholly_masked, not_a_number };

/// Each view is [batch, heads, positions, features]. Several query heads may share a head of keys and values.
struct AttentionShape {
  View queries;
  View keys;
  View values;
  View output{};
  float scale = 1;
  float softcap = 0;  ///< 0 for none
  std::vector<AttentionMask> masks{};
  /// How many keys before and after its own position a query sees.
  Index window_before = max_size;
  Index window_after = max_size;
  Index first_position = 0;  ///< of the first query, among the keys
  ZeroRows zero_rows = ZeroRows::wholly_masked;
  ScoreStage output_stage = ScoreStage::product;
};

struct AttentionArgs {
  const float* queries = nullptr;
  const float* keys = nullptr;
  const float* values = nullptr;
  float* output = nullptr;  ///< may be null
  float* scores = nullptr;  ///< planar; may be null
  /// If given, how many keys each batch has, of which the last are the queries' own.
  const std::int64_t* lengths = nullptr;
  Index length_step = 1;
};

class Attention {
 public:
  Attention(const KernelTable& kernels, AttentionShape shape);

  /// The masks are inputs of `context`.
  void run(const AttentionArgs& args, const RunContext& context) const;

  [[nodiscard]] KernelInfo info() const;

 private:
  /// Consecutive queries of one head, and their scores.
  struct Rows {
    const AttentionArgs& args;
    const RunContext& context;
    Index batch;
    Index head;
    Range queries;
    Block scores;

    [[nodiscard]] Index offset_in(const View& view) const {
      return batch * view.strides[0] + head * view.strides[1] + queries.begin * view.strides[2];
    }
  };

  /// A head's transposed keys, or its values.
  struct Operand {
    MatrixView plain;
    float* packed;
  };

  [[nodiscard]] Index packed_size(const Panels& panels) const;
  void run_block(const Rows& rows, const Operand& keys, const Operand& values, float* spare) const;
  void multiply(const Panels& panels, const MatrixView& a, const Operand& b, const Block& c) const;
  void output_scores(const Rows& rows, ScoreStage stage) const;
  void apply_softcap(const Rows& rows) const;
  static void apply_mask(const AttentionMask& mask, const Rows& rows);
  [[nodiscard]] Range visible_keys(const Rows& rows, Index query) const;
  [[nodiscard]] bool is_wholly_masked(const Rows& rows, Index row) const;
  void softmax(const Rows& rows, Range part) const;
  void softmax(const Rows& rows) const;

  AttentionShape shape_;
  Panels key_panels_;
  Panels value_panels_;
  Index score_stride_;
  Index block_rows_;
  /// A lone query, as in decoding, reads keys and values where they lie.
  bool packs_;
};

}  // namespace tilefold
