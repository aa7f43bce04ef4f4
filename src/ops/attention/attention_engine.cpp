#include "ops/attention/attention_engine.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "gemm/copy.hpp"
#include "gemm/driver.hpp"
#include "ops/engines/batched_gemm.hpp"

namespace tilefold {
namespace {

constexpr float masked_out = -std::numeric_limits<float>::infinity();
constexpr Index line = cache_line / sizeof(float);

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

}  // namespace

Attention::Attention(const KernelTable& kernels, AttentionShape shape)
    : shape_(std::move(shape)),
      key_panels_(kernels, shape_.keys.shape[3], shape_.keys.shape[2]),
      value_panels_(kernels, shape_.values.shape[2], shape_.values.shape[3]),
      score_stride_(copied_row_stride(key_panels_.n())),
      block_rows_(block_rows_for(key_panels_, shape_.queries.shape[2])),
      packs_(shape_.queries.shape[2] > 1 || !has_adjacent_elements(shape_.keys) ||
             !has_adjacent_elements(shape_.values)) {}

Index Attention::packed_size(const Panels& panels) const {
  return packs_ ? round_up(panels.size(), line) : 0;
}

KernelInfo Attention::info() const {
  const Index floats = packed_size(key_panels_) + packed_size(value_panels_) +
                       checked_product({block_rows_, score_stride_ + key_panels_.k()});
  const double flops = 2 * static_cast<double>(count_between(shape_.queries.shape, 0, 3)) *
                       static_cast<double>(key_panels_.n() * (key_panels_.k() + value_panels_.n()));
  return {static_cast<std::size_t>(checked_product({floats, sizeof(float)})), 0, {}, flops};
}

void Attention::run(const AttentionArgs& args, const RunContext& context) const {
  const Index heads = shape_.queries.shape[1];
  const Index queries = shape_.queries.shape[2];
  const Index blocks = ceil_div(queries, block_rows_);
  const Index group = heads / shape_.keys.shape[1];
  const double cycles = key_panels_.cycles(block_rows_) + value_panels_.cycles(block_rows_);

  context.workers.parallel_for(
      shape_.queries.shape[0] * heads * blocks, cycles, [&](Range share, int worker) {
        Operand keys{{}, context.workers.scratch(worker)};
        Operand values{{}, keys.packed + packed_size(key_panels_)};
        float* scores = values.packed + packed_size(value_panels_);
        for (Index task = share.begin; task < share.end; ++task) {
          const Index batch = task / blocks / heads;
          const Index head = task / blocks % heads;
          if (task == share.begin || task % (blocks * group) == 0) {
            const auto head_of = [&](const View& view, const float* data) {
              return matrix_of(view, data + batch * view.strides[0] + head / group * view.strides[1]);
            };
            const MatrixView k = head_of(shape_.keys, args.keys);
            keys.plain = {k.data, k.column_stride, k.row_stride};
            values.plain = head_of(shape_.values, args.values);
            if (packs_) {
              key_panels_.pack(keys.plain, {}, keys.packed);
              value_panels_.pack(values.plain, {}, values.packed);
            }
          }
          const Index first = task % blocks * block_rows_;
          const Range range{first, std::min(first + block_rows_, queries)};
          run_block(
              {args, context, batch, head, range, {scores, score_stride_, range.size(), key_panels_.n()}},
              keys, values, scores + block_rows_ * score_stride_);
        }
      });
}

/// C = A B, or its first columns.
void Attention::multiply(const Panels& panels, const MatrixView& a, const Operand& b, const Block& c) const {
  if (!packs_) {
    std::fill_n(c.data, c.columns, 0.0F);
    return panels.kernels().gemv_unpacked(1, a.data, b.plain, panels.k(), c.columns, c.data);
  }
  const Product product{.panels = &panels, .packed_b = b.packed, .c = c.data, .c_stride = c.row_stride};
  tilefold::multiply(product, {0, c.rows}, {0, c.columns}, [&](Range rows, Range depth, GemmBlock& block) {
    block.a = submatrix(a, rows.begin, depth.begin).data;
    block.a_stride = a.row_stride;
  });
}

void Attention::run_block(const Rows& rows, const Operand& keys, const Operand& values, float* spare) const {
  const KernelTable& kernels = rows.context.kernels;
  const Block queries{spare, key_panels_.k(), rows.queries.size(), key_panels_.k()};
  MatrixView source = matrix_of(shape_.queries, rows.args.queries + rows.offset_in(shape_.queries));
  if (source.column_stride != 1) {
    copy_block(kernels, source, queries);
    source = view_of(queries);
  }
  kernels.binary(BinaryOp::multiply, source, {&shape_.scale, 0, 0}, queries);

  // Scores that no query of the block sees are not computed, unless they are asked for.
  Rows seen = rows;
  if (rows.args.scores == nullptr) {
    const Index end = visible_keys(rows, rows.queries.end - 1).end;
    seen.scores.columns = std::min(rows.scores.columns, round_up(end, key_panels_.tile().nr));
  }
  if (seen.scores.columns > 0) multiply(key_panels_, view_of(queries), keys, seen.scores);
  output_scores(seen, ScoreStage::product);
  if (shape_.softcap > 0) apply_softcap(seen);
  output_scores(seen, ScoreStage::capped);
  for (const AttentionMask& mask : shape_.masks) apply_mask(mask, seen);
  output_scores(rows, ScoreStage::masked);
  softmax(rows);
  output_scores(rows, ScoreStage::softmax);

  if (rows.args.output == nullptr || value_panels_.n() == 0) return;
  multiply(value_panels_, view_of(rows.scores), values,
           {rows.args.output + rows.offset_in(shape_.output), shape_.output.strides[2], rows.queries.size(),
            value_panels_.n()});
}

void Attention::output_scores(const Rows& rows, ScoreStage stage) const {
  if (rows.args.scores == nullptr || stage != shape_.output_stage) return;
  const Shape& sizes = shape_.queries.shape;
  const Index keys = rows.scores.columns;
  float* to = rows.args.scores + ((rows.batch * sizes[1] + rows.head) * sizes[2] + rows.queries.begin) * keys;
  copy_block(rows.context.kernels, view_of(rows.scores), {to, keys, rows.scores.rows, keys});
  for (Index row = 0; stage == ScoreStage::masked && row < rows.scores.rows; ++row) {
    fill_outside(to + row * keys, {0, keys}, visible_keys(rows, rows.queries.begin + row), masked_out);
  }
}

void Attention::apply_softcap(const Rows& rows) const {
  const KernelTable& kernels = rows.context.kernels;
  const MatrixView limit{&shape_.softcap, 0, 0};
  kernels.binary(BinaryOp::divide, view_of(rows.scores), limit, rows.scores);
  kernels.activate({Activation::Kind::tanh}, rows.scores.data, rows.scores.row_stride, rows.scores);
  scale_block(kernels, limit, rows.scores);
}

void Attention::apply_mask(const AttentionMask& mask, const Rows& rows) {
  Block scores = rows.scores;
  scores.columns = std::min(scores.columns, mask.view.shape[3]);
  const Index offset = rows.offset_in(mask.view);
  const Index row_stride = mask.view.strides[2];
  const Index step = mask.view.strides[3];
  if (!mask.is_boolean) {
    const MatrixView bias{rows.context.input(mask.input) + offset, row_stride, step};
    if (step <= 1) return rows.context.kernels.binary(BinaryOp::add, view_of(scores), bias, scores);
    for (Index i = 0; i < scores.rows; ++i) {
      for (Index j = 0; j < scores.columns; ++j)
        scores.data[i * scores.row_stride + j] += *submatrix(bias, i, j).data;
    }
    return;
  }
  for (Index i = 0; i < scores.rows; ++i) {
    const std::uint8_t* flags = rows.context.input<std::uint8_t>(mask.input) + offset + i * row_stride;
    float* row = scores.data + i * scores.row_stride;
    // Copies that the stores cannot alias, so that the loop is vectorised.
    const bool keep = mask.keep;
    const float fill = mask.fill;
    for (Index j = 0; j < scores.columns; ++j) {
      const float score = row[j];
      row[j] = (flags[j * step] != 0) == keep ? score : fill;
    }
  }
}

inline Range Attention::visible_keys(const Rows& rows, Index query) const {
  Index length = key_panels_.n();
  Index position = shape_.first_position + query;
  if (rows.args.lengths != nullptr) {
    length = static_cast<Index>(rows.args.lengths[rows.batch * rows.args.length_step]);
    position += length - shape_.queries.shape[2];
  }
  for (const AttentionMask& mask : shape_.masks) length = std::min(length, mask.view.shape[3]);
  return {std::clamp<Index>(position - shape_.window_before, 0, length),
          std::clamp<Index>(position + shape_.window_after + 1, 0, length)};
}

bool Attention::is_wholly_masked(const Rows& rows, Index row) const {
  const Range keys = visible_keys(rows, rows.queries.begin + row);
  if (shape_.zero_rows != ZeroRows::wholly_masked) return keys.size() == 0;
  const float* scores = rows.scores.data + row * rows.scores.row_stride;
  return std::all_of(scores + keys.begin, scores + keys.end, [](float score) { return score == masked_out; });
}

/// The kernel is faster on several rows at once, so it is given all the keys that any of them sees.
void Attention::softmax(const Rows& rows, Range part) const {
  if (part.size() == 0) return;
  const auto keys_of = [&](Index row) { return visible_keys(rows, rows.queries.begin + row); };
  const Range all{keys_of(part.begin).begin, keys_of(part.end - 1).end};
  const Index stride = rows.scores.row_stride;
  for (Index row = part.begin; row < part.end; ++row) {
    fill_outside(rows.scores.data + row * stride, all, keys_of(row), masked_out);
  }
  float* first = rows.scores.data + part.begin * stride + all.begin;
  rows.context.kernels.softmax(first, stride, {first, stride, part.size(), all.size()});
  for (Index row = part.begin; row < part.end; ++row) {
    float* weights = rows.scores.data + row * stride;
    // One NaN spreads to the whole row, through its sum.
    const bool clears = shape_.zero_rows == ZeroRows::not_a_number && std::isnan(weights[all.begin]);
    fill_outside(weights, {0, rows.scores.columns}, clears ? Range{} : keys_of(row), 0);
  }
}

void Attention::softmax(const Rows& rows) const {
  Index begin = 0;
  for (Index row = 0; row < rows.scores.rows; ++row) {
    if (!is_wholly_masked(rows, row)) continue;
    softmax(rows, {begin, row});
    std::fill_n(rows.scores.data + row * rows.scores.row_stride, rows.scores.columns, 0.0F);
    begin = row + 1;
  }
  softmax(rows, {begin, rows.scores.rows});
}

}  // namespace tilefold
