// The micro-kernel: one tile of C, held in registers while the whole depth of a block is summed.
//
// A tile is `Rows` by `Vectors` vectors. Accumulator I is row I / Vectors, vector I % Vectors. Each step is
// written once per accumulator, and the compiler merges the loads that repeat.
#pragma once

#include <cstdint>

#include "microkernels/templates/epilogue.hpp"

namespace tilefold::kernels {

/// Fetches four addresses, `gap` bytes apart, for every four steps of depth.
struct Prefetcher {
  std::uintptr_t address;
  std::uintptr_t gap;
  std::uintptr_t step;

  TILEFOLD_INLINE void advance() {
    prefetch(address);
    prefetch(address + gap);
    prefetch(address + 2 * gap);
    prefetch(address + 3 * gap);
    address += step;
  }
};

/// The part of a `GemmBlock` that one tile covers.
struct TilePlace {
  Index row;
  Index column;
  Index columns;
  const float* panel;
  Prefetcher ahead;
};

template <class S>
concept MultipliesByLane = requires(Vec<S> v) { S::template fma_lane<0>(v, v, v); };

/// Finishes a tile whose last vector is partly outside C. Out of line, as every tile shape shares it.
template <class S>
[[gnu::noinline]] void finish_narrow_tile(const GemmBlock& block, const TilePlace& place, const float* sums,
                                          Index rows, Index stride) {
  const Epilogue epilogue = block.epilogue;
  float* const c = block.c;
  const Index c_stride = block.c_stride;
  const Index first_row = place.row;
  const Index first_column = place.column;
  for_each_vector<S>(place.columns, [&](Index j, auto lanes) TILEFOLD_INLINE_LAMBDA {
    for (Index i = 0; i < rows; ++i) {
      store_pixels<S>(epilogue, first_row + i, first_column + j, 1, c, c_stride, lanes, Indices<0>{},
                      S::load(sums + i * stride + j));
    }
  });
}

template <class S, RowMode Mode, int Rows, int Vectors>
struct GemmTile {
  using RowPointers = const float* [Rows];

  static void multiply(const GemmBlock& block, const TilePlace& place) {
    start(block, place, IndicesTo<Rows * Vectors>{});
  }

 private:
  template <int... I>
  TILEFOLD_INLINE static void start(const GemmBlock& block, const TilePlace& place, Indices<I...> all) {
    const float* bias = block.epilogue.bias != nullptr ? block.epilogue.bias + place.column : zero_row;
    const Index last = (Vectors - 1) * S::lanes();
    const Vec<S> last_bias = place.columns == Vectors * S::lanes()
                                 ? S::load(bias + last)
                                 : S::load_first(bias + last, place.columns - last);
    run(block, place, all,
        (I % Vectors == Vectors - 1 ? last_bias : S::load(bias + I % Vectors * S::lanes()))...);
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void run(const GemmBlock& block, const TilePlace& place, Indices<I...> all,
                                  Sums... sums) {
    const float* b = place.panel;
    if (block.epilogue.residual != nullptr) {
      prefetch_tile(block.epilogue.residual, block.epilogue.residual_stride, place);
      prefetch_tile(block.c, block.c_stride, place);
    }
    Prefetcher ahead = place.ahead;
    RowPointers a;
    if constexpr (Mode == RowMode::taps) {
      const std::int32_t* taps = block.offsets + place.row * block.a_stride;
      for (Index done = 0; done < block.k; done += block.segment, ++taps) {
        TILEFOLD_UNROLL
        for (int i = 0; i < Rows; ++i) {
          const std::int32_t offset = taps[i * block.a_stride];
          a[i] = offset == padding_tap ? zero_row : block.a + offset;
        }
        sum(a, nullptr, block.segment, b, ahead, all, sums...);
      }
    } else {
      TILEFOLD_UNROLL
      for (int i = 0; i < Rows; ++i) a[i] = block.a + (place.row + i) * block.a_stride;
      sum(a, block.offsets, block.k, b, ahead, all, sums...);
    }
    finish(block, place, all, sums...);
  }

  TILEFOLD_INLINE static void prefetch_tile(const float* matrix, Index stride, const TilePlace& place) {
    TILEFOLD_UNROLL
    for (int i = 0; i < Rows; ++i) {
      for (Index j = Vectors * S::lanes() - 1; j >= 0; j -= floats_per_line) {
        prefetch(address_of(matrix, (place.row + i) * stride + place.column + j));
      }
    }
  }

  /// Adds `depth` columns of A, times as many rows of the panel.
  template <int... I, class... Sums>
  TILEFOLD_INLINE static void sum(const RowPointers& a, const std::int32_t* columns, Index depth,
                                  const float*& b, Prefetcher& ahead, Indices<I...> all, Sums&... sums) {
    const Index width = Vectors * S::lanes();
    Index p = 0;
    for (const Index fours = depth / 4 * 4; p != fours; p += 4, b += 4 * width) {
      ahead.advance();
      step<0>(a, columns, p, b, all, sums...);
      step<1>(a, columns, p, b, all, sums...);
      step<2>(a, columns, p, b, all, sums...);
      step<3>(a, columns, p, b, all, sums...);
    }
#pragma GCC unroll 1
    for (; p != depth; ++p, b += width) broadcast_step(a, columns, p, b, all, sums...);
  }

  /// One of four steps, for which A can be loaded as vectors.
  template <int Step, int... I, class... Sums>
  TILEFOLD_INLINE static void step(const RowPointers& a, const std::int32_t* columns, Index p, const float* b,
                                   Indices<I...> all, Sums&... sums) {
    b += Step * (Vectors * S::lanes());
    if constexpr (MultipliesByLane<S> && Mode != RowMode::gathered) {
      ((sums = S::template fma_lane<Step>(S::load(a[I / Vectors] + p), S::load(b + I % Vectors * S::lanes()),
                                          sums)),
       ...);
    } else {
      broadcast_step(a, columns, p + Step, b, all, sums...);
    }
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void broadcast_step(const RowPointers& a, const std::int32_t* columns, Index p,
                                             const float* b, Indices<I...> /*all*/, Sums&... sums) {
    const Index column = Mode == RowMode::gathered ? columns[p] : p;
    ((sums =
          accumulate<S>(S::broadcast(a[I / Vectors][column]), S::load(b + I % Vectors * S::lanes()), sums)),
     ...);
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void finish(const GemmBlock& block, const TilePlace& place, Indices<I...> /*all*/,
                                     Sums&... sums) {
    if (place.columns != Vectors * S::lanes()) {
      float spilled[Rows * Vectors * S::max_lanes];
      (S::store(spilled + I * S::lanes(), sums), ...);
      return finish_narrow_tile<S>(block, place, spilled, Rows, Vectors * S::lanes());
    }
    const Epilogue& epilogue = block.epilogue;
    if (epilogue.residual != nullptr) {
      const Vec<S> scale = S::broadcast(epilogue.residual_scale);
      const Index stride = epilogue.residual_stride;
      const float* residual = epilogue.residual + place.row * stride + place.column;
      ((sums = S::fma(scale, S::load(residual + I / Vectors * stride + I % Vectors * S::lanes()), sums)),
       ...);
    }
    clamp_sums<S>(epilogue.activation, sums...);
    const Index stride = block.c_stride;
    float* c = block.c + place.row * stride + place.column;
    (S::store(c + I / Vectors * stride + I % Vectors * S::lanes(), sums), ...);
  }
};

}  // namespace tilefold::kernels
