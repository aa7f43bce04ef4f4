// The inner loop of a GEMM tile, in the order of loads and multiply-adds that suits each kind of ISA. Every
// order adds a sum's terms in the same sequence.
//
// A tile is `Rows` by `Vectors` vectors. Accumulator I is row I / Vectors, vector I % Vectors. Each step is
// written once per accumulator, and the compiler merges the loads that repeat.
#pragma once

#include <cstdint>

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {

/// Fetches from four addresses, `gap` bytes apart, for every four steps of depth. An ISA that `LoadsRows`
/// fetches only one, at `address` + `gap` bytes beyond where it reads B.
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
  TILEFOLD_INLINE void advance(Index panel_bytes) {
    fetch(0);
    if (panel_bytes > 2 * line_bytes) fetch(line_bytes);
    address += step;
  }
};

template <class S>
concept MultipliesByLane = requires(Vec<S> v) { S::template fma_lane<0>(v, v, v); };
template <class S>
concept MultipliesByScalar = requires(Vec<S> v) { S::fma_scalar(Stored<S>{}, v, v); };
/// See `arm/in_order.hpp`.
template <class S>
concept SplitsLoads = requires(const Stored<S>* from) { S::load_low(from); };

template <class S, RowMode Mode, int Rows, int Vectors>
class GemmSteps {
  using T = Stored<S>;
  using RowPointers = const T* [Rows];
  static constexpr bool by_lane = MultipliesByLane<S> && Mode != RowMode::gathered;
  /// The steps in one turn of the loop.
  static constexpr int turn = by_lane ? 16 / sizeof(T) : 4;

 public:
  /// Adds `depth` columns of A, times as many rows of the panel, and moves `b` past those. It may move `a`
  /// too.
  template <class All, class... Sums>
  TILEFOLD_INLINE static void add(RowPointers& a, const std::int32_t* columns, Index depth, const T*& b,
                                  Prefetcher& ahead, All all, Sums&... sums) {
    Index p = 0;
#ifdef __wasm__
    const Index whole = 0;  // V8 would load the operands of a whole turn at once, and spill the sums
#else
    const Index whole = depth & ~Index{turn - 1};
#endif
    if constexpr (LoadsRows<S> && by_lane) {
      // The loads move the pointers on, which leaves the loop only a comparison and one prefetch.
      constexpr bool doubles = turn == 4 && Rows * Vectors >= 15 && !SplitsLoads<S>;
      if (doubles && (whole & turn) != 0) take_quads(a, b, IndicesTo<Rows>{}, all, sums...);
      for (const T* const end = b + (doubles ? whole & -(2 * turn) : whole) * width(); b != end;) {
        prefetch(address_of(b) + (ahead.address + ahead.gap));
        take_quads(a, b, IndicesTo<Rows>{}, all, sums...);
        if constexpr (doubles) take_quads(a, b, IndicesTo<Rows>{}, all, sums...);
      }
      depth -= whole;
    } else {
      for (; p != whole; p += turn) {
        if constexpr (!LoadsRows<S>) ahead.advance(FixedLanes<S> ? width() * Index{sizeof(T)} : 0);
        take_turn(a, columns, p, b, all, sums...);
      }
    }
    TILEFOLD_UNROLL_BY(1)
    for (; p != depth; ++p) step(a, columns, p, b, all, sums...);
  }

 private:
  TILEFOLD_INLINE static Index width() { return Vectors * S::lanes(); }

  template <class All, class... Sums>
  TILEFOLD_INLINE static void take_turn(const RowPointers& a, const std::int32_t* columns, Index p,
                                        const T*& b, All all, Sums&... sums) {
    if constexpr (by_lane) {
      by_vectors(a, p, b, IndicesTo<turn * Vectors>{}, all, sums...);
      b += turn * width();
    } else {
      step(a, columns, p, b, all, sums...);
      step(a, columns, p + 1, b, all, sums...);
      step(a, columns, p + 2, b, all, sums...);
      step(a, columns, p + 3, b, all, sums...);
    }
  }

  template <int... R, class All, class... Sums>
  TILEFOLD_INLINE static void take_quads(RowPointers& a, const T*& b, Indices<R...> /*rows*/, All all,
                                         Sums&... sums) {
    const Vec<S> quads[] = {next_quad(a[R])...};
    if constexpr (SplitsLoads<S>) {
      by_split_vectors(quads, b, IndicesTo<turn * Vectors>{}, all, sums...);
      b += turn * width();
    } else {
      by_rows(quads, b, IndicesTo<turn>{}, all, sums...);
    }
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void step(const RowPointers& a, const std::int32_t* columns, Index p, const T*& b, Indices<I...> /*all*/, Sums&... sums) {
#if defined(__clang__) && defined(__x86_64__)
    TILEFOLD_ASM_VOLATILE("" ::: "memory");  // or Clang loads the next step's operands early, and spills a sum
#endif
    const Index column = Mode == RowMode::gathered ? columns[p] : p;
    if constexpr (LoadsRows<S>) {
      const decltype(S::load_scalar(b)) factors[] = {S::load_scalar(a[I / Vectors] + column)...};
      const auto row = next_row(b);
      ((sums = S::fma_scalar(factors[I], row.val[I % Vectors], sums)), ...);
    } else if constexpr (MultipliesByScalar<S>) {
      const T factors[] = {a[I / Vectors][column]...};  // all first, for the sake of in-order cores
      ((sums = S::fma_scalar(factors[I], S::load(b + I % Vectors * S::lanes()), sums)), ...);
      b += width();
    } else {
      ((sums =
            accumulate<S>(S::broadcast(a[I / Vectors][column]), S::load(b + I % Vectors * S::lanes()), sums)),
       ...);
      b += width();
    }
  }

  // `opaque` keeps each addition beside its load, with which it then merges.
  TILEFOLD_INLINE static auto next_quad(const T*& a) {
    const Vec<S> quad = S::load_quad(a);
    a = opaque(a + turn);
    return quad;
  }

  TILEFOLD_INLINE static auto next_row(const T*& b) {
    const auto row = S::template load_row<Vectors>(b);
    b = opaque(b + width());
    return row;
  }

  /// The fewest instructions: one load for each row of B.
  template <class Quads, int... Lane, class All, class... Sums>
  TILEFOLD_INLINE static void by_rows(const Quads& quads, const T*& b, Indices<Lane...> /*steps*/, All all,
                                      Sums&... sums) {
    (add_row<Lane>(quads, next_row(b), all, sums...), ...);
  }

  template <int Lane, class Quads, class Row, int... I, class... Sums>
  TILEFOLD_INLINE static void add_row(const Quads& quads, const Row& row, Indices<I...> /*all*/,
                                      Sums&... sums) {
    ((sums = S::template fma_lane<Lane>(quads[I / Vectors], row.val[I % Vectors], sums)), ...);
  }

  /// B passes one vector at a time, each loaded a little early, so that an in-order core does not wait for
  /// it.
  template <int... J, class All, class... Sums>
  TILEFOLD_INLINE static void by_vectors(const RowPointers& a, Index p, const T* b,
                                         Indices<J...> /*vectors_of_b*/, All all, Sums&... sums) {
    Vec<S> next = S::load(b);
    (add_vector<J>(a, p, b, next, all, sums...), ...);
  }

  template <int J, int... I, class... Sums>
  TILEFOLD_INLINE static void add_vector(const RowPointers& a, Index p, const T* b, Vec<S>& next,
                                         Indices<I...> /*all*/, Sums&... sums) {
    const Vec<S> terms = next;
    if constexpr (J + 1 < turn * Vectors) next = S::load(b + (J + 1) * S::lanes());
    (add_if < I % Vectors == J % Vectors, J / Vectors > (a[I / Vectors] + p, terms, sums), ...);
  }

  template <bool Wanted, int Lane>
  TILEFOLD_INLINE static void add_if(const T* quad, Vec<S> terms, Vec<S>& sum) {
    if constexpr (Wanted) sum = S::template fma_lane<Lane>(S::load_quad(quad), terms, sum);
  }

  /// The same, but each vector arrives in 64-bit halves, between the multiply-adds of the two before it.
  template <class Quads, int... J, class All, class... Sums>
  TILEFOLD_INLINE static void by_split_vectors(const Quads& quads, const T* b, Indices<J...> /*vectors_of_b*/,
                                               All all, Sums&... sums) {
    Vec<S> lows[sizeof...(J)] = {S::load(b), S::load_low(b + S::lanes())};
    std::uint64_t high = S::load_high(b + S::lanes());
    (add_split_vector<J>(quads, b, lows, high, all, sums...), ...);
  }

  template <int J, class Quads, class Lows, int... I, class... Sums>
  TILEFOLD_INLINE static void add_split_vector(const Quads& quads, const T* b, Lows& lows,
                                               std::uint64_t& high, Indices<I...> /*all*/, Sums&... sums) {
    const auto add_to = [&]<int Sum>(Vec<S>& sum) TILEFOLD_INLINE_LAMBDA {
      if constexpr (Sum % Vectors == J % Vectors) {
        constexpr int row = Sum / Vectors;
        constexpr int left = turn * Vectors - 1 - J;
        if constexpr (left > 1 && row == 0) lows[J + 2] = S::load_low(b + (J + 2) * S::lanes());
        if constexpr (left > 0 && row == S::insert_before_row) lows[J + 1] = S::insert(lows[J + 1], high);
        if constexpr (left > 1 && row == 2) high = S::load_high(b + (J + 2) * S::lanes());
        sum = S::template fma_lane<J / Vectors>(quads[row], lows[J], sum);
      }
    };
    (add_to.template operator()<I>(sums), ...);
  }
};

}  // namespace tilefold::kernels
