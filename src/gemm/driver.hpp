// The cache-blocking loops that every product and convolution shares. They differ only in how rows of A reach
// the kernel.
#pragma once

#include "core/function_ref.hpp"
#include "gemm/epilogue.hpp"
#include "gemm/panels.hpp"

namespace tilefold {

/// Points a block at these rows and depths of A, after copying them to scratch if need be.
using FeedRows = FunctionRef<void(Range rows, Range depth, GemmBlock& block)>;

/// Writes these depths and columns of B as `Panels::pack_block` does.
using PackBlock = FunctionRef<void(Range depth, Range columns, float* to)>;

/// C = epilogue(A * B). C and the epilogue are those of `first_row` and column 0.
struct Product {
  const Panels* panels = nullptr;
  /// B as `panels` packs it; or null, and then `b` is packed a block at a time into `b_scratch`.
  const float* packed_b = nullptr;
  MatrixView b{};
  const PackBlock* pack_b = nullptr;  ///< stands in for `b`
  float* b_scratch = nullptr;

  float* c = nullptr;
  Index c_stride = 0;
  Epilogue epilogue{};
  Index first_row = 0;
  /// Whether `FeedRows` copies, so that blocks of A must fit `block_scratch_size`.
  bool copies_a = false;
};

/// Floats of scratch for a block of A or B with at most this many rows or columns.
Index block_scratch_size(const Panels& panels, Index lines);

/// The stride at which to copy rows of this depth, so that they do not share cache sets.
Index copied_row_stride(Index depth);

/// Computes part of C on the calling thread. `columns` starts on a panel.
void multiply(const Product& product, Range rows, Range columns, FeedRows feed);

}  // namespace tilefold
