// Casts between float32 and float16, for an ISA that has instructions for them.
#pragma once

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {

template <class S>
concept ConvertsHalves = requires(const std::uint16_t* from) { S::load_halves(from); };

template <class S>
void from_halves(const std::uint16_t* x, float* y, Index count) {
  Index i = 0;
  for (; i + S::lanes() <= count; i += S::lanes()) S::store(y + i, S::load_halves(x + i));
  if (i == count) return;
  std::uint16_t rest[S::max_lanes] = {};
  __builtin_memcpy(rest, x + i, static_cast<std::size_t>(count - i) * sizeof *x);
  S::store_first(y + i, S::load_halves(rest), count - i);
}

template <class S>
void to_halves(const float* x, std::uint16_t* y, Index count) {
  Index i = 0;
  for (; i + S::lanes() <= count; i += S::lanes()) S::store_halves(y + i, S::load(x + i));
  if (i == count) return;
  std::uint16_t rest[S::max_lanes];
  S::store_halves(rest, S::load_first(x + i, count - i));
  __builtin_memcpy(y + i, rest, static_cast<std::size_t>(count - i) * sizeof *y);
}

}  // namespace tilefold::kernels
