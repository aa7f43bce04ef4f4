#include "ops/engines/copy_elements.hpp"

#include <cstring>

#include "ops/engines/convert.hpp"

namespace tilefold {
namespace {

/// Constant steps let the compiler use vector loads and shuffles.
template <Index step, std::size_t width>
void copy_by_step(const std::byte* __restrict from, std::byte* __restrict to, Index count) {
  for (Index i = 0; i < count; ++i)
    std::memcpy(element_at(to, i, width), element_at(from, i * step, width), width);
}

template <std::size_t width>
void copy_words(const std::byte* from, Index from_step, std::byte* to, Index to_step, Index count) {
  if (to_step == 1 && from_step == 0) return copy_by_step<0, width>(from, to, count);
  if constexpr (width == sizeof(float)) {
    if (to_step == 1 && from_step == 2) return copy_by_step<2, width>(from, to, count);
    if (to_step == 1 && from_step == -1) return copy_by_step<-1, width>(from, to, count);
  }
  Index i = 0;
  for (; i + 4 <= count; i += 4) {
    for (Index j = i; j < i + 4; ++j)
      std::memcpy(element_at(to, j * to_step, width), element_at(from, j * from_step, width), width);
  }
  for (; i < count; ++i)
    std::memcpy(element_at(to, i * to_step, width), element_at(from, i * from_step, width), width);
}

/// A constant size spares each slice a call.
template <std::size_t bytes>
void gather_small(std::size_t width, const std::byte* from, const Index* offsets, Index count,
                  std::byte* to) {
  for (Index i = 0; i < count; ++i)
    std::memcpy(element_at(to, i, bytes), element_at(from, offsets[i], width), bytes);
}

}  // namespace

void copy_line(std::size_t width, const std::byte* from, Index from_step, std::byte* to, Index to_step,
               Index count) {
  if (count == 0) return;
  if (from_step == 1 && to_step == 1) {
    std::memcpy(to, from, static_cast<std::size_t>(count) * width);
    return;
  }
  switch (width) {
    case 1: return copy_words<1>(from, from_step, to, to_step, count);
    case 2: return copy_words<2>(from, from_step, to, to_step, count);
    case 4: return copy_words<4>(from, from_step, to, to_step, count);
    default: return copy_words<8>(from, from_step, to, to_step, count);
  }
}

void gather_slices(std::size_t width, Index length, const std::byte* from, const Index* offsets, Index count,
                   std::byte* to) {
  const std::size_t bytes = static_cast<std::size_t>(length) * width;
  switch (bytes) {
    case 1: return gather_small<1>(width, from, offsets, count, to);
    case 2: return gather_small<2>(width, from, offsets, count, to);
    case 4: return gather_small<4>(width, from, offsets, count, to);
    case 8: return gather_small<8>(width, from, offsets, count, to);
    case 16: return gather_small<16>(width, from, offsets, count, to);
    default:
      for (Index i = 0; i < count; ++i)
        std::memcpy(element_at(to, i, bytes), element_at(from, offsets[i], width), bytes);
  }
}

}  // namespace tilefold
