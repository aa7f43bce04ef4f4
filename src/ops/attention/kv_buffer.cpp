#include "ops/attention/kv_buffer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "gemm/copy.hpp"

namespace tilefold::ops {
namespace {

// A level of 8 bits is a signed byte. One of 4 bits has 8 added, and the first of two is the low half.
void unpack_levels(int bits, const std::uint8_t* bytes, Index count, float* levels) {
  for (Index i = 0; bits == 8 && i < count; ++i) levels[i] = static_cast<std::int8_t>(bytes[i]);
  for (Index i = 0; bits == 4 && i < count; ++i)
    levels[i] = static_cast<float>((bytes[i / 2] >> (i % 2 * 4) & 15) - 8);
}

void pack_levels(int bits, const float* levels, Index count, std::uint8_t* bytes) {
  const auto level = [&](Index i) { return static_cast<int>(levels[i]); };
  for (Index i = 0; bits == 8 && i < count; ++i) bytes[i] = static_cast<std::uint8_t>(level(i));
  for (Index i = 0; bits == 4 && i < count / 2; ++i)
    bytes[i] = static_cast<std::uint8_t>(level(2 * i) + 8 + 16 * (level(2 * i + 1) + 8));
}

void round_to_levels(int bits, MatrixView scales, const Block& rows) {
  const float limit = bits == 8 ? 128 : 8;
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < rows.columns; ++j) {
      float& x = rows.data[i * rows.row_stride + j];
      const float scale = *submatrix(scales, i, j).data;
      const float level = std::nearbyint(scale != 0 ? x / scale : x);
      x = std::isnan(level) ? 0 : std::clamp(level, -limit, limit - 1);
    }
  }
}

Index offset_of(const View& heads, Index batch, Index head) {
  return heads.offset + batch * heads.strides[0] + head * heads.strides[1];
}

}  // namespace

View KvBufferShape::view() const {
  if (is_borrowed()) return fresh.view;
  Shape shape = fresh.view.shape;
  shape[2] = capacity + (slides ? shape[2] : 0);
  checked_product(shape);
  return planar_view(shape);
}

KvBuffer::KvBuffer(OpContext& op, KvBufferShape shape)
    : shape_(std::move(shape)),
      heads_(shape_.fresh.view.shape[1]),
      width_(shape_.fresh.view.shape[3]),
      staged_size_(shape_.view().shape[2] * width_),
      stage_(op, shape_.is_staged() ? shape_.view().count() : 0) {}

const float* KvBuffer::update(const KvBufferArgs& args, const RunContext& run) const {
  if (shape_.is_borrowed()) return run.input(shape_.fresh.input) + shape_.fresh.view.offset;
  const Index lines = shape_.fresh.view.shape[0] * heads_;
  run.workers.parallel_for(lines, static_cast<double>(staged_size_) / 2, [&](Range share, int) {
    for (Index line = share.begin; line < share.end; ++line)
      update({args, run, line / heads_, line % heads_, args.step_of(line / heads_)});
  });
  return shape_.is_staged() ? stage_.data(run) : run.output(*shape_.output) + shape_.output_offset;
}

void KvBuffer::update(const Line& line) const {
  const KvStep& step = line.step;
  const Index length = step.past + step.added;
  const bool converts = shape_.bits > 0 || shape_.slides;
  if (shape_.output && !converts) {
    float* rows =
        line.run.output(*shape_.output) + shape_.output_offset + index_of(line) * shape_.capacity * width_;
    copy_past(line, line.batch, {0, step.past}, rows);
    append(line, rows);
    if (step.keeps_rest) {
      copy_past(line, line.batch, {length, shape_.capacity}, rows);
    } else {
      std::fill(rows + length * width_, rows + shape_.capacity * width_, 0.0F);
    }
  }
  if (!shape_.is_staged()) return;

  // A quantized cache is staged as levels, and scaled once those have been stored.
  float* rows = stage_.data(line.run) + index_of(line) * staged_size_;
  if (!shape_.has_beams) copy_past(line, line.batch, {0, step.past}, rows);
  for (Index row = 0; shape_.has_beams && row < step.past; ++row)
    copy_past(line, (*line.args.holder_of)(line.batch, row), {row, row + 1}, rows);
  append(line, rows);
  if (shape_.output && converts) store(line, rows + step.dropped * width_);
  if (shape_.bits > 0 && length > 0)
    scale_block(line.run.kernels, scales_of(line), {rows, width_, length, width_});
}

/// The rows keep their places in `to`.
void KvBuffer::copy_past(const Line& line, Index batch, Range rows, float* to) const {
  if (rows.size() == 0) return;
  const auto& [input, view] = *shape_.past;
  const Index first = offset_of(view, batch, line.head) + rows.begin * view.strides[2];
  to += rows.begin * width_;
  if (shape_.bits > 0)
    return unpack_levels(shape_.bits, line.run.input<std::uint8_t>(input) + first, rows.size() * width_, to);
  std::copy_n(line.run.input(input) + first, rows.size() * width_, to);
}

void KvBuffer::append(const Line& line, float* to) const {
  if (line.step.added == 0) return;
  const auto& [input, view] = shape_.fresh;
  const Block rows{to + line.step.past * width_, width_, line.step.added, width_};
  copy_block(line.run.kernels,
             {line.run.input(input) + offset_of(view, line.batch, line.head), view.strides[2], 1}, rows);
  if (shape_.is_revised) (*line.args.revise)(line.batch, line.head, 0, rows);
  if (shape_.bits > 0) round_to_levels(shape_.bits, scales_of(line), rows);
}

void KvBuffer::store(const Line& line, const float* rows) const {
  const Index count = (line.step.past + line.step.added - line.step.dropped) * width_;
  const Index size = shape_.capacity * width_;
  if (shape_.bits == 0) {
    float* to = line.run.output(*shape_.output) + index_of(line) * size;
    return std::fill(std::copy_n(rows, count, to), to + size, 0.0F);
  }
  const Index per_byte = 8 / shape_.bits;
  std::uint8_t* to = line.run.output<std::uint8_t>(*shape_.output) + index_of(line) * size / per_byte;
  pack_levels(shape_.bits, rows, count, to);
  std::fill(to + count / per_byte, to + size / per_byte, std::uint8_t{0});
}

MatrixView KvBuffer::scales_of(const Line& line) const {
  const Index step = shape_.has_many_scales ? 1 : 0;
  return {line.run.input(shape_.scales) + line.head * width_ * step, 0, step};
}

}  // namespace tilefold::ops
