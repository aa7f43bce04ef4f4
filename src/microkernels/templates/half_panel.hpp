// A few rows of floats times a panel of float16, as when one token's queries meet a key-value cache.
#pragma once

#include "microkernels/templates/halves.hpp"

namespace tilefold::kernels {

template <class S, int Vectors>
class HalfPanel {
 public:
  static void multiply(const HalfPanelProduct& product) {
    for (Index row = 0; row < product.c.rows; row += most_rows) tile_of<most_rows>(product, row);
  }

 private:
  static constexpr int most_rows = 4;

  template <int Rows>
  TILEFOLD_INLINE static void tile_of(const HalfPanelProduct& product, Index row) {
    if constexpr (Rows > 1) {
      if (product.c.rows - row < Rows) return tile_of<Rows - 1>(product, row);
    }
    start_tile(product, row, IndicesTo<Rows * Vectors>{});
  }

  template <int... I>
  TILEFOLD_INLINE static void start_tile(const HalfPanelProduct& product, Index row, Indices<I...> all) {
    sum_tile(product, row, all, S::broadcast(0 * I)...);
  }

  /// Sum I is row I / Vectors, vector I % Vectors.
  template <int... I, class... Sums>
  TILEFOLD_INLINE static void sum_tile(const HalfPanelProduct& product, Index row, Indices<I...> /*all*/,
                                       Sums... sums) {
    const std::uintptr_t ahead = product.ahead;
    const Index lanes = S::lanes();
    const Index a_stride = product.a_stride;
    const float* a = product.a + row * a_stride;
    const Half* b = product.b;
    for (const float* end = a + product.k; a != end; ++a, b += Vectors * lanes) {
      for (Index i = 0; i < Vectors * lanes; i += line_bytes / Index{sizeof(Half)})
        prefetch(address_of(b, i) + ahead);
      ((sums =
            S::fma(S::broadcast(a[I / Vectors * a_stride]), S::load_halves(b + I % Vectors * lanes), sums)),
       ...);
    }
    const Block c = product.c;
    (S::store(c.data + (row + I / Vectors) * c.row_stride + I % Vectors * lanes, sums), ...);
  }
};

}  // namespace tilefold::kernels
