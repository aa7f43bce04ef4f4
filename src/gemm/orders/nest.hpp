// What the loop nests of the BLIS family share. Their names for loops and blocks are BLIS's: ic, jc and pc
// step through m, n and k by cache blocks of mc, nc and kc, and ir, jr and pr step through those by register
// tiles.
#pragma once

#include <algorithm>

#include "core/arithmetic.hpp"
#include "microkernels/table.hpp"

namespace tilefold {

/// C = alpha * A * B + beta * C. `multiply_in_order` scales C first, so a nest sees a beta of 0 or 1.
struct GemmOperands {
  MatrixView a;
  MatrixView b;
  Block c;
  Index k = 0;
  float alpha = 1;
  float beta = 0;
};

/// The largest blocks of a nest. `kc` decides the order of sums, and so never depends on the machine's
/// caches.
struct CacheBlocks {
  Index mc = 0;
  Index nc = 0;
  Index kc = 0;

  /// The equal blocks, within these limits and in whole tiles, that cover a product.
  [[nodiscard]] CacheBlocks fitted(GemmShape shape, GemmShape tile) const {
    return {even_block(shape.m, mc, tile.m), even_block(shape.n, nc, tile.n),
            even_block(shape.k, kc, tile.k)};
  }

  /// Sizes that no fitted block of this product, or of a part of it, exceeds.
  [[nodiscard]] CacheBlocks bounded(GemmShape shape, GemmShape tile) const {
    return {round_up(std::min(shape.m, mc), tile.m), round_up(std::min(shape.n, nc), tile.n),
            round_up(std::min(shape.k, kc), tile.k)};
  }
};

/// How many lines of this length make a block for L3. On a CPU without one, the block waits in main memory.
Index lines_in_l3(Index length, int threads);

inline Block part_of(const Block& block, Range rows, Range columns) {
  return {block.data + rows.begin * block.row_stride + columns.begin, block.row_stride, rows.size(),
          columns.size()};
}

}  // namespace tilefold
