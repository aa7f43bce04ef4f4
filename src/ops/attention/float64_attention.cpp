#include "ops/attention/float64_attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace tilefold {
namespace {

constexpr double unseen = -std::numeric_limits<double>::infinity();

/// Gives zeros if every key is masked.
void softmax_in_place(std::span<double> scores) {
  if (std::ranges::all_of(scores, [](double score) { return score == unseen; }))
    return std::fill(scores.begin(), scores.end(), 0.0);
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - largest);
  for (double& score : scores) score /= total;
}

}  // namespace

Float64Attention::Float64Attention(OpContext& op, AttentionShape shape, DataType query_type,
                                   DataType value_type)
    : shape_(std::move(shape)),
      query_type_(query_type),
      value_type_(value_type),
      width_(std::max({shape_.keys.shape[2], shape_.keys.shape[3], shape_.values.shape[3]})),
      rows_(op, 3 * width_) {}

void Float64Attention::run(const Args& args, SequenceOf sequence_of, const RunContext& context) const {
  const Shape& q = shape_.queries.shape;
  const double cycles = static_cast<double>(shape_.keys.shape[2]) * static_cast<double>(q[3]);
  context.workers.parallel_for(q[0] * q[1] * q[2], cycles, [&](Range share, int worker) {
    for (Index row = share.begin; row < share.end; ++row) {
      const Range visible = shape_.visible_keys(sequence_of(row / q[2] / q[1]), {row % q[2], row % q[2] + 1});
      run_query(args, context, worker, row, visible);
    }
  });
}

void Float64Attention::run_query(const Args& args, const RunContext& context, int worker, Index row,
                                 Range visible) const {
  const Shape& q = shape_.queries.shape;
  const Index keys = shape_.keys.shape[2];
  const auto slot = [&](Index index, Index size) {
    return std::span(rows_.data(context, worker) + index * width_, static_cast<std::size_t>(size));
  };
  const auto offset = [&](const View& view, Index position) {
    const Index head = row / q[2] % q[1] / (q[1] / view.shape[1]);
    return row / q[2] / q[1] * view.strides[0] + head * view.strides[1] + position * view.strides[2];
  };
  const auto read = [&](Index index, DataType type, const std::byte* data, const View& view, Index position) {
    widen(type, element_at(data, offset(view, position), size_of(type)), view.strides[3],
          slot(index, view.shape[3]));
    return slot(index, view.shape[3]).data();
  };
  const std::span<double> all_scores = slot(0, keys);
  double* scores = all_scores.data();
  const auto output_scores = [&](ScoreStage stage) {
    if (args.scores != nullptr && stage == shape_.output_stage)
      narrow<double>(all_scores, query_type_, element_at(args.scores, row * keys, size_of(query_type_)), 1);
  };

  const double* query = read(1, query_type_, args.queries, shape_.queries, row % q[2]);
  for (Index key = 0; key < keys; ++key) {
    const double* features = read(2, query_type_, args.keys, shape_.keys, key);
    scores[key] = shape_.scale * std::inner_product(query, query + q[3], features, 0.0);
  }
  output_scores(ScoreStage::product);
  for (Index key = 0; shape_.softcap > 0 && key < keys; ++key)
    scores[key] = shape_.softcap * std::tanh(scores[key] / shape_.softcap);
  output_scores(ScoreStage::capped);
  for (const AttentionMask& mask : shape_.masks) {
    const double* given = read(2, mask.type, context.inputs[mask.input], mask.view, row % q[2]);
    for (Index key = visible.begin; key < visible.end; ++key) {
      if (mask.kind == AttentionMask::Kind::added) scores[key] += given[key];
      if (mask.kind == AttentionMask::Kind::boolean && given[key] == 0) scores[key] = unseen;
    }
  }
  std::fill(scores, scores + visible.begin, unseen);
  std::fill(scores + visible.end, scores + keys, unseen);
  output_scores(ScoreStage::masked);
  softmax_in_place(all_scores);
  output_scores(ScoreStage::softmax);

  if (args.output == nullptr) return;
  const std::span<double> sums = slot(1, shape_.values.shape[3]);
  std::ranges::fill(sums, 0.0);
  for (Index key = visible.begin; key < visible.end; ++key) {
    const double* value = read(2, value_type_, args.values, shape_.values, key);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += scores[key] * value[i];
  }
  narrow<double>(sums, query_type_,
                 element_at(args.output, offset(shape_.output, row % q[2]), size_of(query_type_)),
                 shape_.output.strides[3]);
}

}  // namespace tilefold
