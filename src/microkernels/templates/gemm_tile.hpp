// The micro-kernel: one tile of C, held in registers while the whole depth of a block is summed.
//
// A tile is `Rows` by `Vectors` vectors. Accumulator I is row I / Vectors, vector I % Vectors. Each step is
// written once per accumulator, and the compiler merges the loads that repeat.
#pragma once

#include <cstdint>

#include "microkernels/templates/epilogue.hpp"

namespace tilefold::kernels {

/// Fetches from four addresses, `gap` bytes apart, for every four steps of depth.
struct Prefetcher {
  std::uintptr_t address;
  std::uintptr_t gap;
  std::uintptr_t step;

  TILEFOLD_INLINE void fetch(std::uintptr_t offset) const {
    prefetch(address + offset);
    prefetch(address + offset + gap);
    prefetch(address + offset + 2 * gap);
    prefetch(address + offset + 3 * gap);
  }

  /// A panel over two cache lines wide is used up so fast that each stream must take two lines at a time.
  TILEFOLD_INLINE void advance(Index panel_width) {
    fetch(0);
    if (panel_width > 2 * floats_per_line) fetch(floats_per_line * sizeof(float));
    address += step;
  }
};

/// The part of a `GemmBlock` that some tiles cover, one below another. `row` and `ahead` advance with them.
struct TilePlace {
  Index row;
  Index end_row;
  Index column;
  Index columns;
  const float* panel;
  Prefetcher ahead;
};

template <class S>
concept MultipliesByLane = requires(Vec<S> v) { S::template fma_lane<0>(v, v, v); };
template <class S>
concept MultipliesByScalar = requires(Vec<S> v) { S::fma_scalar(1.0F, v, v); };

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

  static void multiply(const GemmBlock& block, TilePlace& place) {
    do {
      start(block, place, IndicesTo<Rows * Vectors>{});
      place.row += Rows;
    } while (place.row != place.end_row);
  }

 private:
  template <int... I>
  TILEFOLD_INLINE static void start(const GemmBlock& block, TilePlace& place, Indices<I...> all) {
    const float* bias = block.epilogue.bias != nullptr ? block.epilogue.bias + place.column : zero_row;
    const Index last = (Vectors - 1) * S::lanes();
    const Vec<S> last_bias = !MasksFreely<S> && place.columns == Vectors * S::lanes()
                                 ? S::load(bias + last)
                                 : S::load_first(bias + last, place.columns - last);
    run(block, place, all,
        (I % Vectors == Vectors - 1 ? last_bias : S::load(bias + I % Vectors * S::lanes()))...);
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void run(const GemmBlock& block, TilePlace& place, Indices<I...> all, Sums... sums) {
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
        std::int32_t common_bits = padding_tap;
        TILEFOLD_UNROLL
        for (int i = 0; i < Rows; ++i) {
          const std::int32_t offset = taps[i * block.a_stride];
          a[i] = offset == padding_tap ? zero_row : block.a + offset;
          common_bits &= offset;
        }
        // Under a wide dilation, most taps of most tiles lie wholly in the padding.
        if (has_fast_paths && common_bits == padding_tap) [[unlikely]] {
          b += block.segment * Vectors * S::lanes();
          continue;
        }
        sum(a, nullptr, block.segment, b, ahead, all, sums...);
      }
    } else {
      a[0] = block.a + place.row * block.a_stride;
      TILEFOLD_UNROLL
      for (int i = 1; i < Rows; ++i) a[i] = a[i - 1] + block.a_stride;
      sum(a, block.offsets, block.k, b, ahead, all, sums...);
    }
    place.ahead.address = ahead.address;
    finish(block, place, all, sums...);
  }

  TILEFOLD_INLINE static void prefetch_tile(const float* matrix, Index stride, const TilePlace& place) {
    std::uintptr_t row = address_of(matrix, place.row * stride + place.column);
    TILEFOLD_UNROLL
    for (int i = 0; i < Rows; ++i, row += static_cast<std::uintptr_t>(stride) * sizeof(float)) {
#pragma GCC unroll 4
      for (Index j = Vectors * S::lanes() - 1; j >= 0; j -= floats_per_line) {
        prefetch(row + static_cast<std::uintptr_t>(j) * sizeof(float));
      }
    }
  }

  /// Adds `depth` columns of A, times as many rows of the panel.
  template <int... I, class... Sums>
  TILEFOLD_INLINE static void sum(const RowPointers& a, const std::int32_t* columns, Index depth,
                                  const float*& b, Prefetcher& ahead, Indices<I...> all, Sums&... sums) {
    const Index width = Vectors * S::lanes();
    Index p = 0;
    for (const Index fours = depth & ~Index{3}; p != fours; p += 4, b += 4 * width) {
      ahead.advance(FixedLanes<S> ? width : 0);
      if constexpr (MultipliesByLane<S> && Mode != RowMode::gathered) {
        four_steps_by_lane(a, p, b, IndicesTo<4 * Vectors>{}, all, sums...);
      } else {
        step(a, columns, p, b, all, sums...);
        step(a, columns, p + 1, b + width, all, sums...);
        step(a, columns, p + 2, b + 2 * width, all, sums...);
        step(a, columns, p + 3, b + 3 * width, all, sums...);
      }
    }
#pragma GCC unroll 1
    for (; p != depth; ++p, b += width) step(a, columns, p, b, all, sums...);
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void step(const RowPointers& a, const std::int32_t* columns, Index p, const float* b,
                                   Indices<I...> /*all*/, Sums&... sums) {
#if defined(__clang__) && defined(__x86_64__)
    asm volatile("" ::: "memory");  // or Clang loads the next step's operands early, and spills a sum
#endif
    const Index column = Mode == RowMode::gathered ? columns[p] : p;
    if constexpr (MultipliesByScalar<S>) {
      const float factors[] = {a[I / Vectors][column]...};  // all first, for the sake of in-order cores
      ((sums = S::fma_scalar(factors[I], S::load(b + I % Vectors * S::lanes()), sums)), ...);
    } else {
      ((sums =
            accumulate<S>(S::broadcast(a[I / Vectors][column]), S::load(b + I % Vectors * S::lanes()), sums)),
       ...);
    }
  }

  /// Holds four columns of A in one register per row, while B passes one vector at a time.
  template <int... J, class All, class... Sums>
  TILEFOLD_INLINE static void four_steps_by_lane(const RowPointers& a, Index p, const float* b,
                                                 Indices<J...> /*vectors_of_b*/, All all, Sums&... sums) {
    Vec<S> next = S::load(b);
    (multiply_by_lane<J>(a, p, b, next, all, sums...), ...);
  }

  /// Loads each vector of B a turn early, so that an in-order core does not wait for it.
  template <int J, int... I, class... Sums>
  TILEFOLD_INLINE static void multiply_by_lane(const RowPointers& a, Index p, const float* b, Vec<S>& next,
                                               Indices<I...> /*all*/, Sums&... sums) {
    const Vec<S> terms = next;
    if constexpr (J + 1 < 4 * Vectors) next = S::load(b + (J + 1) * S::lanes());
    (add_if < I % Vectors == J % Vectors, J / Vectors > (a[I / Vectors] + p, terms, sums), ...);
  }

  template <bool Wanted, int Lane>
  TILEFOLD_INLINE static void add_if(const float* quad, Vec<S> terms, Vec<S>& sum) {
    if constexpr (Wanted) sum = S::template fma_lane<Lane>(S::load_quad(quad), terms, sum);
  }

  /// How accumulator I meets memory, where a row's last vector has `last` columns.
  template <int I>
  TILEFOLD_INLINE static auto access([[maybe_unused]] Index last) {
    if constexpr (MasksFreely<S> && I % Vectors == Vectors - 1) {
      return PartVector<S>{last};
    } else {
      return WholeVector<S>{};
    }
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void finish(const GemmBlock& block, const TilePlace& place, Indices<I...> /*all*/,
                                     Sums&... sums) {
    if (!MasksFreely<S> && place.columns != Vectors * S::lanes()) {
      float spilled[Rows * Vectors * S::max_lanes];
      (S::store(spilled + I * S::lanes(), sums), ...);
      return finish_narrow_tile<S>(block, place, spilled, Rows, Vectors * S::lanes());
    }
    const Index last = place.columns - (Vectors - 1) * S::lanes();
    const Epilogue& epilogue = block.epilogue;
    if (epilogue.residual != nullptr) {
      const Vec<S> scale = S::broadcast(epilogue.residual_scale);
      const Index stride = epilogue.residual_stride;
      const float* residual = epilogue.residual + place.row * stride + place.column;
      ((sums = S::fma(scale, access<I>(last).load(residual + I / Vectors * stride + I % Vectors * S::lanes()),
                      sums)),
       ...);
    }
    clamp_sums<S>(epilogue.activation, sums...);
    const Index stride = block.c_stride;
    float* c = block.c + place.row * stride + place.column;
    (access<I>(last).store(c + I / Vectors * stride + I % Vectors * S::lanes(), sums), ...);
  }
};

}  // namespace tilefold::kernels
