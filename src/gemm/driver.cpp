#include "gemm/driver.hpp"

#include "core/buffer.hpp"
#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"

namespace tilefold {
namespace {

/// The first block of depth adds the bias and residual, later ones add to C, and the last activates.
Epilogue epilogue_of(const Product& product, Range depth) {
  Epilogue epilogue = product.epilogue;
  if (depth.begin > 0) epilogue = {.residual = product.c, .residual_stride = product.c_stride};
  epilogue.activation = depth.end == product.panels->k() ? product.epilogue.activation : Activation{};
  return epilogue;
}

void feed_b(const Product& product, Range depth, Range columns, Range all_columns, GemmBlock& block) {
  const Panels& panels = *product.panels;
  if (product.packed_b == nullptr) {
    if (product.pack_b != nullptr) {
      (*product.pack_b)(depth, columns, product.b_scratch);
    } else {
      panels.pack_block(product.b, depth, columns, {}, product.b_scratch);
    }
    block.b = product.b_scratch;
    return;
  }
  block.b = product.packed_b + panels.offset(depth, columns.begin);
  if (columns.end < all_columns.end) {
    block.next_b = product.packed_b + panels.offset(depth, columns.end);
  } else {
    const Range next_depth = panels.depth_block(depth.end < panels.k() ? depth.end : 0);
    block.next_b = product.packed_b + panels.offset(next_depth, all_columns.begin);
  }
}

}  // namespace

Index copied_row_stride(Index depth) {
  constexpr Index line = cache_line / sizeof(float);
  return (ceil_div(depth, line) | 1) * line;
}

Index block_scratch_size(const Panels& panels, Index lines) {
  const Index unit = std::max(panels.tile().mr, panels.tile().nr);
  return (std::min(lines, lines_in_l2(panels.kc())) + unit) * copied_row_stride(panels.kc());
}

void multiply(const Product& product, Range rows, Range columns, FeedRows feed) {
  const Panels& panels = *product.panels;
  Blocking blocking = choose_blocking({rows.size(), columns.size(), panels.k()}, panels.tile(), panels.kc(),
                                      product.copies_a);
  if (rows.size() == 1 && product.packed_b != nullptr) blocking.nc = columns.size();

  for_each_block(rows, blocking.mc, [&](Range row_block) {
    const Index row = row_block.begin - product.first_row;
    Range depth = panels.depth_block(0);
    do {  // at least once, as the epilogue applies even where k is 0
      GemmBlock block{.m = row_block.size(),
                      .k = depth.size(),
                      .c_stride = product.c_stride,
                      .b_stationary = blocking.b_stationary};
      feed(row_block, depth, block);
      const Epilogue epilogue = epilogue_of(product, depth);
      for_each_block(columns, blocking.nc, [&](Range column_block) {
        feed_b(product, depth, column_block, columns, block);
        block.n = column_block.size();
        block.c = product.c + row * product.c_stride + column_block.begin;
        block.epilogue = shifted(epilogue, row, column_block.begin);
        if (block.m == 1 && block.mode == RowMode::strided) {
          panels.kernels().gemv(block, panels.tile().nr);
        } else {
          panels.kernel().multiply(block);
        }
      });
      depth = panels.depth_block(depth.end);
    } while (depth.begin < panels.k());
  });
}

}  // namespace tilefold
