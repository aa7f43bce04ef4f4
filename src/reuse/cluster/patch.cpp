#include "reuse/cluster/patch.hpp"

#include <array>
#include <bit>
#include <span>
#include <utility>

#include "reuse/pixels.hpp"

namespace tilefold {
namespace {

constexpr Index batch = 16;

std::uint32_t fault_at(Index place, float square) {
  const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(square) >> 20;
  return (static_cast<std::uint32_t>(place) << 12 | magnitude) << 1 | 1;
}

// Both of these start from the bottom, where the hash has seen least.

std::uint32_t mismatch_by_rows(const KernelTable& kernels, const Patch& patch, const Patch& other,
                               float limit) {
  const auto row = [](const Patch& of, Index y, Index x) {
    return MatrixView{of.pixel(y, x), of.strides.pixel, of.strides.channel};
  };
  std::array<float, batch> squares;
  for (Index y = patch.rows - 1; y >= 0; --y) {
    for (Index x = 0; x < patch.columns; x += batch) {
      const Index count = std::min(batch, patch.columns - x);
      kernels.distances(row(patch, y, x), row(other, y, x), count, patch.channels, squares.data());
      for (Index i = 0; i < count; ++i) {
        if (!(squares[i] <= limit)) return fault_at(y * patch.columns + x + i, squares[i]);
      }
    }
  }
  return 0;
}

/// Skips pixels that are copies of the same one. The rest are scattered, so they are fetched in batches.
std::uint32_t mismatch_by_pixels(const KernelTable& kernels, const Patch& patch, const Patch& other,
                                 float limit) {
  struct Pair {
    const float* own;
    const float* other;
    Index place;
  };
  std::array<Pair, batch> pairs;
  std::size_t count = 0;
  const auto compare = [&]() -> std::uint32_t {
    for (const Pair& pair : std::span(pairs).first(std::exchange(count, 0))) {
      float square = 0;
      kernels.distances({pair.own, 0, 1}, {pair.other, 0, 1}, 1, patch.channels, &square);
      if (!(square <= limit)) return fault_at(pair.place, square);
    }
    return 0;
  };
  for (Index y = patch.rows - 1; y >= 0; --y) {
    for (Index x = 0; x < patch.columns; ++x) {
      const Pair pair{patch.pixel(y, x), other.pixel(y, x), y * patch.columns + x};
      if (pair.own == pair.other) continue;
      prefetch_pixel(pair.own, patch.channels);
      prefetch_pixel(pair.other, patch.channels);
      pairs[count++] = pair;
      if (count < pairs.size()) continue;
      if (const std::uint32_t fault = compare()) return fault;
    }
  }
  return compare();
}

}  // namespace

std::uint32_t mismatch(const KernelTable& kernels, const Patch& patch, const Patch& other, float limit) {
  return (patch.origins != nullptr ? mismatch_by_pixels : mismatch_by_rows)(kernels, patch, other, limit);
}

}  // namespace tilefold
