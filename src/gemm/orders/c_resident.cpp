#include "gemm/orders/c_resident.hpp"

#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"
#include "gemm/driver.hpp"

namespace tilefold {

CacheBlocks CResidentNest::limits_for_caches(const Panels& panels, bool b_in_l3, int threads) {
  // A micro-panel of the operand in L3 stays in L1. B's panels are wider than A's, so they must be less
  // deep. The least depth bounds how often C is read and written again.
  constexpr Index floats_in_l1 = (24 << 10) / sizeof(float);
  const Index kc = b_in_l3 ? std::clamp<Index>(floats_in_l1 / panels.tile().nr, 128, 512)
                           : depth_limit(panels.kernels(), panels.tile());
  const Index in_l2 = lines_in_l2(std::min(kc, panels.k()));
  const Index in_l3 = lines_in_l3(kc, threads);
  return b_in_l3 ? CacheBlocks{in_l2, in_l3, kc} : CacheBlocks{in_l3, in_l2, kc};
}

CResidentNest::CResidentNest(const Panels& panels, Index m, bool b_in_l3, CacheBlocks limits)
    : panels_(panels), b_in_l3_(b_in_l3), tile_{panels.tile().mr, panels.tile().nr, 4}, limits_(limits) {
  const CacheBlocks largest = limits_.bounded({m, panels.n(), panels.k()}, tile_);
  packed_a_size_ = largest.mc * copied_row_stride(largest.kc);
  packed_b_size_ = largest.kc * largest.nc;
}

// The kernel reads A by rows, so each mr rows of this copy are a micro-panel.
void CResidentNest::pack_a(const GemmOperands& operands, Range rows, Range depth, float* to) const {
  const Block packed{to, copied_row_stride(depth.size()), rows.size(), depth.size()};
  copy_block(panels_.kernels(), submatrix(operands.a, rows.begin, depth.begin), packed);
  if (operands.alpha != 1) scale_block(panels_.kernels(), {&operands.alpha, 0, 0}, packed);
}

void CResidentNest::run(const GemmOperands& operands, float* scratch) const {
  const Range all_rows{0, operands.c.rows};
  const Range all_columns{0, operands.c.columns};
  const CacheBlocks blocks = limits_.fitted({all_rows.end, all_columns.end, operands.k}, tile_);
  float* const packed_b = scratch;
  float* const packed_a = scratch + packed_b_size_;

  // The kernel has the two inner loops: jr then ir where B is stationary, and otherwise ir then jr.
  const auto multiply_block = [&](Range rows, Range columns, Range depth) {
    const Block c = part_of(operands.c, rows, columns);
    const bool adds = operands.beta != 0 || depth.begin > 0;
    panels_.multiply(
        GemmBlock{.m = c.rows,
                  .n = c.columns,
                  .k = depth.size(),
                  .a = packed_a,
                  .a_stride = copied_row_stride(depth.size()),
                  .b = packed_b,
                  .c = c.data,
                  .c_stride = c.row_stride,
                  .epilogue = {.residual = adds ? c.data : nullptr, .residual_stride = c.row_stride},
                  .b_stationary = b_in_l3_});
  };

  if (b_in_l3_) {
    for_each_block(all_columns, blocks.nc, [&](Range jc) {
      for_each_block({0, operands.k}, blocks.kc, [&](Range pc) {
        panels_.pack_block(operands.b, pc, jc, {}, packed_b);
        for_each_block(all_rows, blocks.mc, [&](Range ic) {
          pack_a(operands, ic, pc, packed_a);
          multiply_block(ic, jc, pc);
        });
      });
    });
  } else {
    for_each_block(all_rows, blocks.mc, [&](Range ic) {
      for_each_block({0, operands.k}, blocks.kc, [&](Range pc) {
        pack_a(operands, ic, pc, packed_a);
        for_each_block(all_columns, blocks.nc, [&](Range jc) {
          panels_.pack_block(operands.b, pc, jc, {}, packed_b);
          multiply_block(ic, jc, pc);
        });
      });
    });
  }
}

}  // namespace tilefold
