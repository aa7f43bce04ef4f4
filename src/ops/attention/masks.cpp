#include "ops/attention/masks.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "gemm/copy.hpp"
#include "ops/engines/staging.hpp"

namespace tilefold {
namespace {

void add_to_all(float* first, const float* last, float term) {
  for (; first < last; ++first) *first += term;
}

void add_numbers(DataType type, const std::byte* numbers, Index step, float* row, Index count) {
  std::array<float, 64> terms{};
  for_each_block({0, count}, std::ssize(terms), [&](Range block) {
    widen<float>(type, element_at(numbers, block.begin * step, size_of(type)), step,
                 {terms.data(), static_cast<std::size_t>(block.size())});
    for (Index j = 0; j < block.size(); ++j) row[block.begin + j] += terms[static_cast<std::size_t>(j)];
  });
}

void fill_unless(const std::uint8_t* flags, Index step, bool keep, float fill, float* row, Index count) {
  for (Index j = 0; j < count; ++j) {
    const float score = row[j];
    row[j] = (flags[j * step] != 0) == keep ? score : fill;
  }
}

void add_to_padding(const std::int32_t* flags, float fill, float* row, Index count) {
  for (Index j = 0; j < count; ++j) row[j] += flags[j] > 0 ? 0 : fill;
}

}  // namespace

void AttentionMask::apply(const RunContext& run, Index offset, Index column, const Block& scores) const {
  const Index step = view.strides[3];
  const Index count = std::min(scores.columns, view.shape[3] - column);
  if (count <= 0) return;
  offset += column * step;
  if (type == DataType::float32 && step <= 1) {
    return run.kernels.binary(BinaryOp::add, view_of(scores),
                              {run.input(input) + offset, view.strides[2], step},
                              {scores.data, scores.row_stride, scores.rows, count});
  }
  for (Index i = 0; i < scores.rows; ++i, offset += view.strides[2]) {
    float* row = scores.data + i * scores.row_stride;
    if (kind == Kind::added) {
      add_numbers(type, element_at(run.inputs[input], offset, size_of(type)), step, row, count);
    } else if (kind == Kind::boolean) {
      fill_unless(run.input<std::uint8_t>(input) + offset, step, keep, fill, row, count);
    } else if (kind == Kind::padding) {
      add_to_padding(run.input<std::int32_t>(input) + offset, fill, row, count);
    } else {
      const auto key_at = [&](Index at) {
        return std::clamp<Index>(run.input<std::int32_t>(input)[at], column, column + count) - column;
      };
      const Index end = key_at(offset);
      add_to_all(row + end, row + count, fill);
      if (kind == Kind::bounds) add_to_all(row, row + std::min(key_at(offset + view.shape[0]), end), fill);
    }
  }
}

AttentionMask mask_over(const OpContext& op, std::size_t index, const Shape& scores) {
  const Value& value = op.input(index);
  require(broadcast_shape(value.shape, scores) == scores, "the mask ", value.shape, " does not broadcast to ",
          scores);
  return {index,
          value.type,
          {scores, broadcast_strides(value, scores)},
          value.type == DataType::boolean ? AttentionMask::Kind::boolean : AttentionMask::Kind::added,
          true,
          -std::numeric_limits<float>::infinity()};
}

AttentionMask bias_over(const OpContext& op, std::size_t index, Shape scores) {
  require_rank(real_input(op, index), 4, 4);
  scores[3] = op.input(index).shape[3];
  return mask_over(op, index, scores);
}

AttentionMask padding_over(const OpContext& op, std::size_t index, Shape scores, float fill) {
  using enum AttentionMask::Kind;
  const Value& value = op.input(index);
  require(value.type == DataType::int32, "the mask must be int32, not ", value.type);
  const Index batch = scores[0];
  const auto mask = [&](AttentionMask::Kind kind, Strides strides) {
    return AttentionMask{index, value.type, {scores, std::move(strides)}, kind, true, fill};
  };
  // The longest form goes on with running totals of the lengths, which only batches without padding need.
  if (value.shape == Shape{batch} || value.shape == Shape{3 * batch + 2}) return mask(ends, {1, 0, 0, 0});
  if (value.shape == Shape{2 * batch}) return mask(bounds, {1, 0, 0, 0});
  const Index keys = scores[3] = value.shape.empty() ? 0 : value.shape.back();
  if (value.shape == Shape{batch, keys}) return mask(padding, {keys, 0, 0, 1});
  require(value.shape == Shape{batch, scores[2], keys}, ErrorCode::unsupported, "a mask of shape ",
          value.shape, " is not supported for a batch of ", batch, " with ", scores[2], " queries");
  return mask(padding, {scores[2] * keys, 0, keys, 1});
}

}  // namespace tilefold
