#include "reuse/frames/blocks.hpp"

#include <array>
#include <cstring>

namespace tilefold {
namespace {

constexpr Index side = Blocks::side;

/// Sums the differences, and their squares, down 8 lines.
template <class T>
void sum_columns(const T* __restrict a, const T* __restrict b, Index stride, Index columns,
                 float* __restrict sums, float* __restrict squares) {
  for (Index x = 0; x < columns; ++x) {
    decltype(number_of(*a)) sum = 0;
    decltype(sum) square = 0;
    for (Index y = 0; y < side; ++y) {
      const auto gap = number_of(a[y * stride + x]) - number_of(b[y * stride + x]);
      sum += gap;
      square += gap * gap;
    }
    sums[x] = static_cast<float>(sum);
    squares[x] = static_cast<float>(square);
  }
}

float sum_of_side(const float* x, Index step) {
  const auto pair = [&](Index i) { return x[i * step] + x[(i + 4) * step]; };
  return (pair(0) + pair(2)) + (pair(1) + pair(3));
}

}  // namespace

Blocks::Blocks(const Pixels& pixels, Index height, Index width)
    : type_(pixels.type()),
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

void Blocks::add_changes(const std::byte* a, const std::byte* b, Index line_elements,
                         std::span<BlockChange> changes) const {
  constexpr Index piece = 32;  // blocks
  std::array<float, piece * side * most_channels> sums;
  std::array<float, piece * side * most_channels> squares;
  const Index length = side * interleaved_;
  const float share = 1 / static_cast<float>(area * channels());
  for_each_block({0, std::ssize(changes)}, piece, [&](Range blocks) {
    const Range columns = blocks.scaled(length);
    with_comparable(type_, a, [&]<class T>(const T* first) {
      sum_columns(first + columns.begin, reinterpret_cast<const T*>(b) + columns.begin, line_elements,
                  columns.size(), sums.data(), squares.data());
    });
    const auto add_channel = [&](Index channel, Index step) {
      for (Index i = 0; i < blocks.size(); ++i) {
        const float sum = sum_of_side(&sums[i * side * step + channel], step);
        BlockChange& change = changes[blocks.begin + i];
        change.energy += share * sum_of_side(&squares[i * side * step + channel], step);
        change.shift += share / area * sum * sum;
      }
    };
    if (interleaved_ == 1) return add_channel(0, 1);  // a constant step vectorises
    for (Index channel = 0; channel < interleaved_; ++channel) add_channel(channel, interleaved_);
  });
}

void Blocks::compare_row(const std::byte* a, const std::byte* b, Index row, BlockChange* changes) const {
  std::fill_n(changes, across(), BlockChange{});
  const Index whole = width_ / side;
  for (const Range blocks : {Range{0, whole}, Range{whole, across()}}) {
    for (Index plane = 0; blocks.size() > 0 && plane < planes_; ++plane) {
      const Index offset =
          offset_of(row * across() + blocks.begin) + plane * height_ * width_ * element_bytes_;
      add_changes(a + offset, b + offset, width_ * interleaved_,
                  {changes + blocks.begin, changes + blocks.end});
    }
  }
}

void Blocks::copy(const std::byte* picture, Index block, std::byte* to) const {
  const Index pixel_bytes = interleaved_ * element_bytes_;
  const std::byte* first = picture + offset_of(block);
  for (Index plane = 0; plane < planes_; ++plane) {
    for (Index y = 0; y < side; ++y, to += side * pixel_bytes) {
      std::memcpy(to, first + (plane * height_ + y) * width_ * pixel_bytes,
                  static_cast<std::size_t>(side * pixel_bytes));
    }
  }
}

BlockChange Blocks::compare_copies(const std::byte* a, const std::byte* b) const {
  BlockChange change;
  for (Index offset = 0; offset < bytes(); offset += bytes() / planes_)
    add_changes(a + offset, b + offset, side * interleaved_, {&change, 1});
  return change;
}

}  // namespace tilefold
