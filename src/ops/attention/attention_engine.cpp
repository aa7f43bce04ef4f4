#include "ops/attention/attention_engine.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "gemm/copy.hpp"
#include "gemm/driver.hpp"
#include "ops/attention/scores.hpp"
#include "ops/engines/batched_gemm.hpp"
#include "ops/environment.hpp"

namespace tilefold {
namespace {

constexpr float masked_out = -std::numeric_limits<float>::infinity();
/// Values are summed in float32 in runs of this many keys, and the runs in float64, so that the error does
/// not grow with the context.
constexpr Index most_terms = 512;
static_assert(most_terms <= max_kc);

bool has_adjacent_elements(const View& heads) {
  const MatrixView matrix = matrix_of(heads);
  return matrix.row_stride == 1 || matrix.column_stride == 1;
}

void fill_outside(float* row, Range all, Range kept, float value) {
  std::fill(row + all.begin, row + kept.begin, value);
  std::fill(row + kept.end, row + all.end, value);
}

Index block_rows_for(const Panels& keys, Index queries) {
  constexpr Index most_scores = 4096;  // half of a small L1
  const Index mr = keys.tile().mr;
  // However long the rows, a few tiles of them share each pass over the keys and values.
  return even_block(queries, std::max(most_scores / std::max<Index>(keys.n(), 1), 4 * mr), mr);
}

bool can_stream(const Panels& keys, const Panels& values) {
  // The online softmax adds its tiles in float32, and so only this many.
  constexpr Index most_keys = 32768;
  return has_fast_paths && keys.k() > 0 && keys.depth_block(0).size() == keys.k() && keys.n() <= most_keys &&
         values.n() > 0;
}

}  // namespace

Attention::Attention(OpContext& op, AttentionShape shape)
    : shape_(std::move(shape)),
      key_panels_(*op.environment().backend().kernels, shape_.keys.shape[3], shape_.keys.shape[2]),
      value_panels_(key_panels_.kernels(), shape_.values.shape[2], shape_.values.shape[3]),
      score_stride_(copied_row_stride(key_panels_.n() + 1)),  // with room for a sink
      block_rows_(block_rows_for(key_panels_, shape_.queries.shape[2])),
      packs_(shape_.queries.shape[2] > 1 || !has_adjacent_elements(shape_.keys) ||
             !has_adjacent_elements(shape_.values)),
      stream_rows_(packs_ && can_stream(key_panels_, value_panels_)
                       ? even_block(shape_.queries.shape[2], stream_queries, key_panels_.tile().mr)
                       : 0),
      packed_keys_(op, packs_ ? key_panels_.size() : 0),
      packed_values_(op, packs_ ? value_panels_.size() : 0),
      scores_(op,
              checked_product({std::max(block_rows_, stream_rows_ > 0 ? tile_queries : 0), score_stride_})),
      queries_(op, checked_product({std::max(block_rows_, stream_rows_), key_panels_.k()})),
      totals_(op, key_panels_.n() > most_terms ? checked_product({block_rows_, value_panels_.n()}) : 0),
      peaks_and_totals_(op, 2 * stream_rows_) {
  op.info.flops = 2 * static_cast<double>(count_between(shape_.queries.shape, 0, 3)) *
                  static_cast<double>(key_panels_.n() * (key_panels_.k() + value_panels_.n()));
}

void Attention::run(const AttentionArgs& args, SequenceOf sequence_of, const RunContext& context) const {
  if (args.output == nullptr && args.scores == nullptr) return;
  const Index heads = shape_.queries.shape[1];
  const Index queries = shape_.queries.shape[2];
  const bool streams = has_fast_paths && stream_rows_ > 0 && args.scores == nullptr && args.sinks == nullptr;
  const Index block_rows = streams ? stream_rows_ : block_rows_;
  const Index blocks = ceil_div(queries, block_rows);
  const Index group = heads / shape_.keys.shape[1];
  const double cycles = key_panels_.cycles(block_rows) + value_panels_.cycles(block_rows);

  context.workers.parallel_for(
      shape_.queries.shape[0] * heads * blocks, cycles, [&](Range share, int worker) {
        Head head{};
        for (Index task = share.begin; task < share.end; ++task) {
          const Index batch = task / blocks / heads;
          const Range range = Range{task % blocks, task % blocks + 1}.scaled(block_rows).clamped(queries);
          const Block scores{scores_.data(context, worker), score_stride_, 0, key_panels_.n()};
          Rows rows{args, context, worker, batch, task / blocks % heads, sequence_of(batch), range, scores};
          if (task == share.begin || task % (blocks * group) == 0) head = load_head(rows);
          if (streams && stream_block(rows, head)) continue;
          for_each_block(range, block_rows_, [&](Range part) {
            rows.queries = part;
            rows.scores.rows = part.size();
            run_block(rows, head);
          });
        }
      });
}

Range Attention::visible_keys(const Rows& rows, Index row) const {
  return shape_.visible_keys(rows.sequence, Range{row, row + 1}.shifted(rows.queries.begin));
}

/// Scores that none of the queries sees are not computed, unless they are asked for or share a panel.
Range Attention::scored_keys(const Rows& rows, Range queries) const {
  if (rows.args.scores != nullptr) return {0, key_panels_.n()};
  const Range keys = shape_.visible_keys(rows.sequence, queries);
  const Index panel = packs_ ? key_panels_.tile().nr : 1;
  return keys.blocks(panel).scaled(panel).clamped(key_panels_.n());
}

Attention::Head Attention::load_head(const Rows& rows) const {
  const Index shared = rows.head / (shape_.queries.shape[1] / shape_.keys.shape[1]);
  const auto head_of = [&](const View& view, const float* data) {
    return matrix_of(view, data + rows.batch * view.strides[0] + shared * view.strides[1]);
  };
  const Range all_queries{0, shape_.queries.shape[2]};
  const MatrixView keys = head_of(shape_.keys, rows.args.keys);
  const Head head{{keys.data, keys.column_stride, keys.row_stride},
                  head_of(shape_.values, rows.args.values),
                  shape_.visible_keys(rows.sequence, all_queries)};
  if (!packs_) return head;

  const Range columns = scored_keys(rows, all_queries);
  for (Range depth = key_panels_.depth_block(0); depth.size() > 0;
       depth = key_panels_.depth_block(depth.end)) {
    key_panels_.pack_block(
        head.keys, depth, columns, {},
        packed_keys_.data(rows.context, rows.worker) + key_panels_.offset(depth, columns.begin));
  }
  // As one block of depth, so that any run of keys is contiguous in each panel.
  if (head.packed_keys.size() > 0) {
    value_panels_.pack_block(head.values, head.packed_keys, {0, value_panels_.n()}, {},
                             packed_values_.data(rows.context, rows.worker));
  }
  return head;
}

void Attention::run_block(const Rows& rows, const Head& head) const {
  const Range scored = scored_keys(rows, rows.queries);
  const Range seen = shape_.visible_keys(rows.sequence, rows.queries);
  if (scored.size() > 0) score(rows, head, scored);
  output_scores(rows, ScoreStage::product);
  const Range capped = shape_.output_stage == ScoreStage::capped ? scored : seen;
  if (shape_.softcap > 0 && capped.size() > 0)
    apply_softcap(rows.context.kernels, shape_.softcap, rows.scores_of(capped));
  output_scores(rows, ScoreStage::capped);
  for (const AttentionMask& mask : shape_.masks) {
    mask.apply(rows.context, rows.offset_in(mask.view), rows.sequence.first_column + seen.begin,
               rows.scores_of(seen));
  }
  output_scores(rows, ScoreStage::masked);
  softmax(rows, seen);
  output_scores(rows, ScoreStage::softmax);
  if (rows.args.output != nullptr && value_panels_.n() > 0) weigh_values(rows, head, seen);
}

Block Attention::output_of(const Rows& rows) const {
  return {rows.args.output + rows.offset_in(shape_.output), shape_.output.strides[2], rows.queries.size(),
          value_panels_.n()};
}

Block Attention::scaled_queries(const Rows& rows) const {
  const KernelTable& kernels = rows.context.kernels;
  const Index depth = key_panels_.k();
  const Block queries{queries_.data(rows.context, rows.worker), depth, rows.queries.size(), depth};
  MatrixView source = matrix_of(shape_.queries, rows.args.queries + rows.offset_in(shape_.queries));
  if (source.column_stride != 1 || rows.args.revise_queries) {
    copy_block(kernels, source, queries);
    source = view_of(queries);
  }
  if (rows.args.revise_queries)
    (*rows.args.revise_queries)(rows.batch, rows.head, rows.queries.begin, queries);
  const auto scale = static_cast<float>(shape_.scale);
  kernels.binary(BinaryOp::multiply, source, {&scale, 0, 0}, queries);
  return queries;
}

void Attention::score(const Rows& rows, const Head& head, Range keys) const {
  const KernelTable& kernels = rows.context.kernels;
  const Index depth = key_panels_.k();
  const Block queries = scaled_queries(rows);
  if (!packs_) {
    float* scores = rows.scores.data + keys.begin;
    std::fill_n(scores, keys.size(), 0.0F);
    return kernels.gemv_unpacked(1, queries.data, submatrix(head.keys, 0, keys.begin), depth, keys.size(),
                                 scores);
  }
  const Product product{.panels = &key_panels_,
                        .packed_b = packed_keys_.data(rows.context, rows.worker),
                        .c = rows.scores.data,
                        .c_stride = rows.scores.row_stride};
  multiply(product, {0, queries.rows}, keys, [&](Range part, Range features, GemmBlock& block) {
    block.a = queries.data + part.begin * depth + features.begin;
    block.a_stride = depth;
  });
}

void Attention::output_scores(const Rows& rows, ScoreStage stage) const {
  if (rows.args.scores == nullptr || stage != shape_.output_stage) return;
  const Shape& sizes = shape_.queries.shape;
  const Index keys = std::min(rows.scores.columns, shape_.output_keys);
  float* to = rows.args.scores + ((rows.batch * sizes[1] + rows.head) * sizes[2] + rows.queries.begin) * keys;
  copy_block(rows.context.kernels, view_of(rows.scores), {to, keys, rows.scores.rows, keys});
  for (Index row = 0; stage >= ScoreStage::masked && row < rows.scores.rows; ++row) {
    fill_outside(to + row * keys, {0, keys}, visible_keys(rows, row).clamped(keys),
                 stage == ScoreStage::masked ? shape_.hidden_score : 0);
  }
}

bool Attention::is_wholly_masked(const Rows& rows, Index row) const {
  const Range keys = visible_keys(rows, row);
  if (shape_.zero_rows != ZeroRows::wholly_masked) return keys.size() == 0;
  const float* scores = rows.scores.data + row * rows.scores.row_stride;
  return std::all_of(scores + keys.begin, scores + keys.end, [](float score) { return score == masked_out; });
}

/// The kernel is faster on several rows at once, so it is given all the keys that any of them sees.
void Attention::softmax(const Rows& rows, Range part, Range keys) const {
  if (part.size() == 0) return;
  const Range all = shape_.visible_keys(rows.sequence, part.shifted(rows.queries.begin));
  const Index stride = rows.scores.row_stride;
  const float* sinks = rows.args.sinks;
  for (Index row = part.begin; row < part.end; ++row) {
    float* scores = rows.scores.data + row * stride;
    fill_outside(scores, all, visible_keys(rows, row), masked_out);
    if (sinks != nullptr) scores[all.end] = sinks[rows.head * rows.args.sink_step];
  }
  float* first = rows.scores.data + part.begin * stride + all.begin;
  rows.context.kernels.softmax(first, stride,
                               {first, stride, part.size(), all.size() + (sinks != nullptr ? 1 : 0)});
  for (Index row = part.begin; row < part.end; ++row) {
    float* weights = rows.scores.data + row * stride;
    // One NaN spreads to the whole row, through its sum.
    const bool clears = shape_.zero_rows == ZeroRows::not_a_number && std::isnan(weights[all.begin]);
    fill_outside(weights, keys, clears ? Range{keys.begin, keys.begin} : visible_keys(rows, row), 0);
  }
}

/// Leaves a weight for each of `keys`.
void Attention::softmax(const Rows& rows, Range keys) const {
  Index begin = 0;
  for (Index row = 0; row < rows.scores.rows; ++row) {
    if (!is_wholly_masked(rows, row)) continue;
    softmax(rows, {begin, row}, keys);
    std::fill_n(rows.scores.data + row * rows.scores.row_stride + keys.begin, keys.size(), 0.0F);
    begin = row + 1;
  }
  softmax(rows, {begin, rows.scores.rows}, keys);
}

/// The weighted sums of the values of at most `most_terms` keys.
void Attention::weigh_run(const Rows& rows, const Head& head, Range keys, const Block& sums) const {
  const KernelTable& kernels = rows.context.kernels;
  const float* weights = rows.scores.data + keys.begin;
  if (!packs_ || keys.size() == 0) {
    for (Index row = 0; row < sums.rows; ++row)
      std::fill_n(sums.data + row * sums.row_stride, sums.columns, 0.0F);
    if (keys.size() == 0) return;
    return kernels.gemv_unpacked(1, weights, submatrix(head.values, keys.begin, 0), keys.size(), sums.columns,
                                 sums.data);
  }
  weigh_packed(rows, head, keys, {weights, rows.scores.row_stride}, sums, false);
}

void Attention::weigh_packed(const Rows& rows, const Head& head, Range keys, const MatrixView& weights,
                             const Block& sums, bool adds) const {
  const KernelTable& kernels = rows.context.kernels;
  const float* packed = packed_values_.data(rows.context, rows.worker);
  for_each_block({0, sums.columns}, value_panels_.tile().nr, [&](Range panel) {
    const Index skipped = (keys.begin - head.packed_keys.begin) * round_up(panel.size(), kernels.lanes);
    value_panels_.multiply({.m = sums.rows,
                            .n = panel.size(),
                            .k = keys.size(),
                            .a = weights.data,
                            .a_stride = weights.row_stride,
                            .b = packed + panel.begin * head.packed_keys.size() + skipped,
                            .c = sums.data + panel.begin,
                            .c_stride = sums.row_stride,
                            .epilogue = {.residual = adds ? sums.data + panel.begin : nullptr,
                                         .residual_stride = sums.row_stride}});
  });
}

void Attention::weigh_values(const Rows& rows, const Head& head, Range keys) const {
  const Index width = value_panels_.n();
  const Block output = output_of(rows);
  if (keys.size() <= most_terms) return weigh_run(rows, head, keys, output);

  double* totals = totals_.data(rows.context, rows.worker);
  std::fill_n(totals, output.rows * width, 0.0);
  for_each_block(keys, even_block(keys.size(), most_terms), [&](Range run) {
    weigh_run(rows, head, run, output);
    for (Index row = 0; row < output.rows; ++row) {
      for (Index i = 0; i < width; ++i) totals[row * width + i] += output.data[row * output.row_stride + i];
    }
  });
  for (Index row = 0; row < output.rows; ++row) {
    for (Index i = 0; i < width; ++i)
      output.data[row * output.row_stride + i] = static_cast<float>(totals[row * width + i]);
  }
}

}  // namespace tilefold
