#include "gemm/integer/computed.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tilefold {
namespace {

/// The rows whose sums wait in L1 to be finished together.
constexpr Index rows_at_once = 48;

template <class T>
T* place(std::byte* scratch, Index offset) {
  return reinterpret_cast<T*>(scratch + offset);
}

/// Of bytes that stand for signed numbers once they are flipped.
std::uint32_t signed_sum(const std::uint8_t* from, Index count, std::uint8_t flip) {
  std::uint32_t sum = 0;
  for (Index i = 0; i < count; ++i) sum += static_cast<std::uint8_t>(from[i] ^ flip ^ 0x80);
  return sum - static_cast<std::uint32_t>(count) * 128;
}

/// The line where it lies, or a copy in `spare`.
const std::uint8_t* contiguous(const std::uint8_t* from, Index stride, Index count, std::uint8_t* spare) {
  if (stride == 1) return from;
  for (Index i = 0; i < count; ++i) spare[i] = from[i * stride];
  return spare;
}

/// Packs whole steps of a panel that is `width` wide. The sizes are constant so that both loops become vector
/// code.
template <Index Group>
void pack_steps(const ByteMatrix& b, Index steps, Index columns, Index width, std::uint8_t* __restrict to) {
  for (Index step = 0; step < steps; ++step, to += width * Group) {
    const std::uint8_t* from = b.data + step * Group * b.row_stride;
    if (b.row_stride == 1) {
      for (Index j = 0; j < columns; ++j) std::memcpy(to + j * Group, from + j * b.column_stride, Group);
      continue;
    }
    for (Index j = 0; j < columns; ++j) {
      for (Index p = 0; p < Group; ++p) to[j * Group + p] = from[p * b.row_stride + j];
    }
  }
}

}  // namespace

ComputedProduct::ComputedProduct(const KernelTable& kernels, GemmShape shape)
    : kernels_(kernels), kernel_(kernels.integer), shape_(shape), depth_(round_up(shape.k, kernel_.group)) {
  const auto take = [&](Index count, Index size) {
    return std::exchange(workspace_bytes_,
                         workspace_bytes_ + round_up(checked_product({count, size}), cache_line));
  };
  take(IntegerOutput::scratch_floats(shape.n), sizeof(float));
  starts_at_ = take(kernel_.tile.nr + vector_slack, sizeof(std::int32_t));
  sums_at_ = take((rows_at_once + 2) * kernel_.tile.nr + vector_slack, sizeof(std::int32_t));
  row_sums_at_ = take(shape.m, sizeof(std::int32_t));
  offsets_at_ = take(shape.m + 3, sizeof(Index));
  line_at_ = take(depth_, 1);
  rows_at_ = take(checked_product({shape.m + 1, depth_}), sizeof(std::int16_t));
  panel_at_ = take(depth_, kernel_.tile.nr);
}

std::int32_t ComputedProduct::pack_rows(Index m, const ByteMatrix& a, std::byte* scratch) const {
  const bool is_signed = kernel_.a_type == DataType::int8;
  const std::uint8_t flip = (a.type == DataType::int8) != is_signed ? 0x80 : 0;
  const Index element = kernel_.a_type == DataType::int16 ? 2 : 1;
  auto* line = place<std::uint8_t>(scratch, line_at_);
  auto* offsets = place<Index>(scratch, offsets_at_);
  // One more row, of ones, sums the columns of B.
  for (Index i = 0; i <= m; ++i) {
    offsets[i] = i * depth_;
    std::byte* to = scratch + rows_at_ + offsets[i] * element;
    std::fill(to + shape_.k * element, to + depth_ * element, std::byte{});
    if (i == m) {
      std::fill_n(line, shape_.k, 1);
      kernel_.convert(line, shape_.k, 0, to);
      break;
    }
    const std::uint8_t* row = contiguous(a.data + i * a.row_stride, a.column_stride, shape_.k, line);
    kernel_.convert(row, shape_.k, flip, to);
    place<std::uint32_t>(scratch, row_sums_at_)[i] =
        signed_sum(row, shape_.k, a.type == DataType::int8 ? 0 : 0x80) +
        (is_signed ? 0 : static_cast<std::uint32_t>(shape_.k) * 128);
  }
  offsets[m + 1] = 0;  // the kernel may read one row more
  return a.zero + (a.type == DataType::int8 ? flip : -flip);
}

std::int32_t ComputedProduct::pack_panel(const ByteMatrix& b, Range columns, std::byte* scratch) const {
  const Index group = kernel_.group;
  const Index width = round_up(columns.size(), kernel_.lanes);
  const Index bytes = width * depth_;
  auto* panel = place<std::uint8_t>(scratch, panel_at_);
  if (width > columns.size() || depth_ > shape_.k) std::fill_n(panel, bytes, 0);
  ByteMatrix part = b;
  part.data += columns.begin * b.column_stride;
  const bool is_usual = (b.row_stride == 1 || b.column_stride == 1) && group >= 2 && group <= 8;
  const Index steps = is_usual ? shape_.k / group : 0;
  (group == 2   ? pack_steps<2>
   : group == 4 ? pack_steps<4>
                : pack_steps<8>)(part, steps, columns.size(), width, panel);
  for (Index p = steps * group; p < shape_.k; ++p) {
    for (Index j = 0; j < columns.size(); ++j)
      panel[(p / group * width + j) * group + p % group] = part.data[p * b.row_stride + j * b.column_stride];
  }
  if (b.type == DataType::int8) return b.zero;
  for (Index i = 0; i < bytes; ++i) panel[i] ^= 0x80;
  return b.zero - 128;
}

void ComputedProduct::multiply(Index m, const ByteMatrix& a, const ByteMatrix& b, const IntegerTarget& target,
                               std::byte* scratch) const {
  const IntegerOutput output(kernels_, target, shape_.n, place<float>(scratch, 0));
  const auto a_zero = static_cast<std::uint32_t>(pack_rows(m, a, scratch));
  const auto* offsets = place<Index>(scratch, offsets_at_);
  const auto* row_sums = place<std::uint32_t>(scratch, row_sums_at_);
  auto* starts = place<std::uint32_t>(scratch, starts_at_);
  auto* sums = place<std::uint32_t>(scratch, sums_at_);
  constexpr Index only_segment = 0;
  for_each_block({0, shape_.n}, kernel_.tile.nr, [&](Range columns) {
    const auto b_zero = static_cast<std::uint32_t>(pack_panel(b, columns, scratch));
    const Index width = round_up(columns.size(), kernel_.lanes);
    const auto sum_rows = [&](Range rows) {
      kernel_.multiply({.m = rows.size(),
                        .n = width,
                        .a = scratch + rows_at_,
                        .rows = offsets + rows.begin,
                        .taps = &only_segment,
                        .tap_count = 1,
                        .steps = depth_ / kernel_.group,
                        .b = place<std::int8_t>(scratch, panel_at_),
                        .start = place<std::int32_t>(scratch, starts_at_),
                        .sums = place<std::int32_t>(scratch, sums_at_),
                        .ahead = reinterpret_cast<std::uintptr_t>(scratch)});
    };
    // The sum of (a - a_zero)(b - b_zero) is that of ab, less a term for its column and one for its row.
    std::fill_n(starts, width, 0);
    sum_rows({m, m + 1});
    for (Index j = 0; j < width; ++j)
      starts[j] = a_zero * (static_cast<std::uint32_t>(shape_.k) * b_zero - sums[j]);
    for_each_block({0, m}, rows_at_once, [&](Range rows) {
      sum_rows(rows);
      for (Index i = 0; b_zero != 0 && i < rows.size(); ++i) {
        const std::uint32_t term = b_zero * row_sums[rows.begin + i];
        for (Index j = 0; j < width; ++j) sums[i * width + j] -= term;
      }
      output.write({.integers = place<std::int32_t>(scratch, sums_at_), .row_stride = width}, rows, columns);
    });
  });
  output.look_up({0, m}, {0, shape_.n});
}

}  // namespace tilefold
