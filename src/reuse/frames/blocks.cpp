#include "reuse/frames/blocks.hpp"

#include <array>
#include <cstring>

namespace tilefold {
namespace {

constexpr Index side = Blocks::side;

/// The most columns that are summed at once.
constexpr Index piece = 96 * side;

/// As `KernelTable::column_gaps`, for any type.
template <class T>
void column_gaps(const KernelTable& kernels, const T* __restrict a, const T* __restrict b, Index stride,
                 Index rows, Index columns, float* __restrict sums, float* __restrict squares) {
  if constexpr (std::is_same_v<T, float>)
    return kernels.column_gaps(a, b, stride, rows, columns, sums, squares);
  std::fill_n(sums, columns, 0.0F);
  std::fill_n(squares, columns, 0.0F);
  for (Index y = 0; y < rows; ++y) {
    for (Index x = 0; x < columns; ++x) {
      const auto gap = static_cast<float>(number_of(a[y * stride + x]) - number_of(b[y * stride + x]));
      sums[x] += gap;
      squares[x] += gap * gap;
    }
  }
}

/// Replaces the start of `x` with the sums of each 8 pixels' elements of one channel.
void sum_blocks(float* x, Index columns, Index channels) {
  std::array<float, piece / 2> halves;
  const auto add_pairs = [&](const float* __restrict from, float* __restrict to, Index count) {
    if (channels == 1) {
      for (Index i = 0; i < count; ++i) to[i] = from[2 * i] + from[2 * i + 1];
      return;
    }
    for (Index i = 0; i < count; i += channels) {
      for (Index c = 0; c < channels; ++c) to[i + c] = from[2 * i + c] + from[2 * i + channels + c];
    }
  };
  std::array<float, piece / 4> quarters;
  add_pairs(x, halves.data(), columns / 2);
  add_pairs(halves.data(), quarters.data(), columns / 4);
  add_pairs(quarters.data(), x, columns / 8);
}

}  // namespace

Blocks::Blocks(const KernelTable& kernels, const Pixels& pixels, Index height, Index width)
    : kernels_(&kernels),
      type_(pixels.type()),
      element_bytes_(static_cast<Index>(size_of(type_))),
      images_(pixels.count() / (height * width)),
      height_(height),
      width_(width),
      interleaved_(pixels.strides().pixel),
      planes_(pixels.channels() / interleaved_) {}

Range Blocks::pixels_of(Range blocks, Index line) const {
  const Index row = blocks.begin / across();
  const Index y = row / down() * height_ + std::min(row % down() * side, height_ - side) + line;
  const Range xs = blocks.shifted(-row * across()).scaled(side);
  return Range{std::min(xs.begin, width_ - side), std::min(xs.end, width_)}.shifted(y * width_);
}

Index Blocks::offset_of(Index block) const {
  const Index pixel = pixels_of({block, block + 1}, 0).begin;
  const Index plane = height_ * width_;
  return (pixel / plane * plane * channels() + pixel % plane * interleaved_) * element_bytes_;
}

void Blocks::add_changes(const std::byte* a, const std::byte* b, Index line_elements, Lines lines,
                         std::span<BlockChange> changes) const {
  std::array<float, piece> sums;
  std::array<float, piece> squares;
  const Index length = side * interleaved_;
  const Index step = lines == Lines::all ? 1 : 2;
  const Index rows = side / step;
  const auto pixels = static_cast<float>(rows * side);
  const float share = 1 / (pixels * static_cast<float>(channels()));
  for_each_block({0, std::ssize(changes)}, piece / length, [&](Range blocks) {
    const Range columns = blocks.scaled(length).shifted(lines == Lines::odd ? line_elements : 0);
    with_comparable(type_, a, [&]<class T>(const T* first) {
      column_gaps(*kernels_, first + columns.begin, reinterpret_cast<const T*>(b) + columns.begin,
                  step * line_elements, rows, columns.size(), sums.data(), squares.data());
    });
    sum_blocks(sums.data(), columns.size(), interleaved_);
    sum_blocks(squares.data(), columns.size(), interleaved_);
    for (Index channel = 0; channel < interleaved_; ++channel) {
      for (Index i = 0; i < blocks.size(); ++i) {
        const float sum = sums[i * interleaved_ + channel];
        BlockChange& change = changes[blocks.begin + i];
        change.energy += share * squares[i * interleaved_ + channel];
        change.shift += share / pixels * sum * sum;
        change.mean += share * sum;
      }
    }
  });
}

void Blocks::compare_row(const std::byte* a, const std::byte* b, Index row, Lines lines,
                         BlockChange* changes) const {
  std::fill_n(changes, across(), BlockChange{});
  const Index whole = width_ / side;
  for (const Range blocks : {Range{0, whole}, Range{whole, across()}}) {
    for (Index plane = 0; blocks.size() > 0 && plane < planes_; ++plane) {
      const Index offset =
          offset_of(row * across() + blocks.begin) + plane * height_ * width_ * element_bytes_;
      add_changes(a + offset, b + offset, width_ * interleaved_, lines,
                  {changes + blocks.begin, changes + blocks.end});
    }
  }
}

void Blocks::gather(const std::byte* picture, std::span<const Index> blocks, std::byte* strip) const {
  const Index pixel_bytes = interleaved_ * element_bytes_;
  const Index line_bytes = side * pixel_bytes;
  for (Index i = 0; i < std::ssize(blocks); ++i) {
    const std::byte* first = picture + offset_of(blocks[i]);
    for (Index line = 0; line < planes_ * side; ++line) {
      const std::byte* from = first + (line / side * height_ + line % side) * width_ * pixel_bytes;
      std::byte* to = strip + (line * std::ssize(blocks) + i) * line_bytes;
      // Words, as a call for so few bytes would take longer than the copy.
      for (Index byte = 0; byte < line_bytes; byte += side) std::memcpy(to + byte, from + byte, side);
    }
  }
}

void Blocks::compare_strips(const std::byte* a, const std::byte* b, std::span<BlockChange> changes) const {
  std::ranges::fill(changes, BlockChange{});
  const Index plane_bytes = std::ssize(changes) * bytes() / planes_;
  for (Index plane = 0; plane < planes_; ++plane)
    add_changes(a + plane * plane_bytes, b + plane * plane_bytes, std::ssize(changes) * side * interleaved_,
                Lines::all, changes);
}

}  // namespace tilefold
