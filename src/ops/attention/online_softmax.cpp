// Attention a tile of keys at a time, so that neither scores nor keys outgrow the cache on a long sequence.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "gemm/copy.hpp"
#include "ops/attention/attention_engine.hpp"
#include "ops/attention/scores.hpp"

namespace tilefold {

bool Attention::stream_block(const Rows& rows, const Head& head) const {
  const Index count = rows.queries.size();
  float* peaks = peaks_and_totals_.data(rows.context, rows.worker);
  float* totals = peaks + count;
  // A finite start gives masked scores a weight of 0, and not NaN.
  std::fill_n(peaks, count, std::numeric_limits<float>::lowest());
  std::fill_n(totals, count, 0.0F);
  const Block queries = scaled_queries(rows);

  const Range all_keys = scored_keys(rows, rows.queries);
  const Tile tile = key_panels_.tile();
  Rows some = rows;
  for_each_block(all_keys, std::max<Index>(tile_keys / tile.nr, 1) * tile.nr, [&](Range keys) {
    for_each_block({0, count}, tile_queries, [&](Range part) {
      some.queries = part.shifted(rows.queries.begin);
      stream_keys(some, head, keys, queries.data + part.begin * queries.row_stride, peaks + part.begin,
                  totals + part.begin);
    });
  });

  // The peak itself has a weight of 1, unless it is not finite.
  if (!std::all_of(totals, totals + count, [](float total) { return total > 0; })) return false;
  const KernelTable& kernels = rows.context.kernels;
  const Block output = output_of(rows);
  for (Index row = 0; row < count; ++row) {
    // Huge values can overflow while their weights are still undivided.
    if (!std::isfinite(kernels.sum(output.data + row * output.row_stride, output.columns))) return false;
    totals[row] = 1 / totals[row];
  }
  scale_block(kernels, {totals, 1, 0}, output);
  return true;
}

/// `keys` starts a panel.
void Attention::stream_keys(const Rows& rows, const Head& head, Range keys, const float* queries,
                            float* peaks, float* totals) const {
  const Range visible = shape_.visible_keys(rows.sequence, rows.queries);
  const Range seen{std::max(keys.begin, visible.begin), std::min(keys.end, visible.end)};
  if (seen.end <= seen.begin) return;
  const KernelTable& kernels = rows.context.kernels;
  const Index count = rows.queries.size();
  const Index depth = key_panels_.k();
  const Index panel = key_panels_.tile().nr;
  const Range scored = seen.blocks(panel).scaled(panel).clamped(key_panels_.n());
  const Index stride = std::min(score_stride_, copied_row_stride(keys.size()));
  key_panels_.multiply(
      {.m = count,
       .n = scored.size(),
       .k = depth,
       .a = queries,
       .a_stride = depth,
       .b = packed_keys_.data(rows.context, rows.worker) + key_panels_.offset({0, depth}, scored.begin),
       .c = rows.scores.data,
       .c_stride = stride,
       .b_stationary = true});

  const Block scores{rows.scores.data + (seen.begin - scored.begin), stride, count, seen.size()};
  if (shape_.softcap > 0) apply_softcap(kernels, shape_.softcap, scores);
  for (const AttentionMask& mask : shape_.masks)
    mask.apply(rows.context, rows.offset_in(mask.view), rows.sequence.first_column + seen.begin, scores);
  hide_unseen_keys(rows, seen, scores);

  const Block output = output_of(rows);
  const bool is_first = seen.begin == visible.begin;
  std::array<float, 2 * tile_queries> spare{};
  weigh_scores(kernels, scores, {peaks, totals, output}, is_first, spare.data());
  weigh_packed(rows, head, seen, view_of(scores), output, !is_first);
}

/// Under a causal mask or a window, some of the rows see only some of the keys.
void Attention::hide_unseen_keys(const Rows& rows, Range keys, const Block& scores) const {
  const auto kept_by = [&](Index row) {
    return visible_keys(rows, row).shifted(-keys.begin).clamped(keys.size());
  };
  if (kept_by(0).size() == keys.size() && kept_by(scores.rows - 1).size() == keys.size()) return;
  for (Index row = 0; row < scores.rows; ++row) {
    const Range kept = kept_by(row);
    float* first = scores.data + row * scores.row_stride;
    std::fill(first, first + kept.begin, -std::numeric_limits<float>::infinity());
    std::fill(first + kept.end, first + keys.size(), -std::numeric_limits<float>::infinity());
  }
}

}  // namespace tilefold
