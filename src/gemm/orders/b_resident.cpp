#include "gemm/orders/b_resident.hpp"

#include <cstdint>

#include "core/buffer.hpp"
#include "core/compiler.hpp"
#include "core/cpu.hpp"
#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"

namespace tilefold {
namespace {

MatrixView transpose_of(MatrixView matrix) { return {matrix.data, matrix.column_stride, matrix.row_stride}; }

}  // namespace

/// One thread's loops and buffers. Rows and columns are those of the transposed product, if it is that.
///
/// Packed A is micro-panels of kr columns, and packed C is micro-panels of nr columns, each stored by rows.
/// Packed C starts from zero and is added to C afterwards, so that each block of depth has sums of its own.
class BResidentNest::Run {
 public:
  Run(const BResidentNest& nest, const GemmOperands& operands, float* scratch)
      : kernels_(nest.kernels_),
        kernel_(nest.kernel_),
        transposes_(nest.transposes_),
        operands_(operands),
        a_(transposes_ ? transpose_of(operands.b) : operands.a),
        b_(transposes_ ? transpose_of(operands.a) : operands.b),
        shape_{transposes_ ? operands.c.columns : operands.c.rows,
               transposes_ ? operands.c.rows : operands.c.columns, operands.k},
        blocks_(nest.limits_.fitted(shape_, nest.tile_)),
        staged_tile_(scratch),
        spare_panel_(staged_tile_ + kernel_.kr * kernel_.nr),
        packed_c_(spare_panel_ + nest.largest_.mc * kernel_.nr),
        packed_a_(packed_c_ + nest.largest_.mc * nest.largest_.nc) {}

  /// A3C2B0, or B3C2A0 if transposed. A micro-panel of A stays in L1 while those of C pass.
  void with_c_in_l2() const {
    for_each_block({0, shape_.m}, blocks_.mc, [&](Range ic) {
      for_each_block({0, shape_.k}, blocks_.kc, [&](Range pc) {
        pack_a(ic, pc);
        for_each_block({0, shape_.n}, blocks_.nc, [&](Range jc) {
          for_each_block(pc, kernel_.kr, [&](Range pr) {
            for_each_block(jc, kernel_.nr,
                           [&](Range jr) { multiply_tile(pc, pr, jr, panel_of_c(ic, jc, jr)); });
          });
          unpack_c(ic, jc, operands_.beta != 0 || pc.begin > 0);
        });
      });
    });
  }

  /// C3A2B0, or C3B2A0 if transposed. A micro-panel of C stays in L1 while those of A pass.
  void with_c_in_l3() const {
    for_each_block({0, shape_.m}, blocks_.mc, [&](Range ic) {
      for_each_block({0, shape_.n}, blocks_.nc, [&](Range jc) {
        for_each_block({0, shape_.k}, blocks_.kc, [&](Range pc) {
          pack_a(ic, pc);
          for_each_block(jc, kernel_.nr, [&](Range jr) {
            const Block panel = panel_of_c(ic, jc, jr);
            Block sums = panel;
            if (pc.begin > 0) sums.data = spare_panel_;
            for_each_block(pc, kernel_.kr, [&](Range pr) {
              prefetch_tile_below(pr, jr);
              multiply_tile(pc, pr, jr, sums);
            });
            if (pc.begin > 0) add(sums, panel);
          });
        });
        unpack_c(ic, jc, operands_.beta != 0);
      });
    });
  }

 private:
  /// The last micro-panel is only as many vectors wide as its columns need.
  [[nodiscard]] Block panel_of_c(Range ic, Range jc, Range jr) const {
    const Index width = jr.size() == kernel_.nr ? kernel_.nr : round_up(jr.size(), kernels_.lanes);
    return {packed_c_ + (jr.begin - jc.begin) * ic.size(), width, ic.size(), jr.size()};
  }

  void add(const Block& from, const Block& to) const {
    kernels_.binary(BinaryOp::add, view_of(to), view_of(from), to);
  }

  /// Fills out the last micro-panel with zeros.
  void pack_a(Range ic, Range pc) const {
    const Index kr = kernel_.kr;
    const MatrixView a = submatrix(a_, ic.begin, pc.begin);
    const Index done = a.column_stride == 1 ? pc.size() / kr * kr : 0;
    if (done > 0) kernel_.pack(a.data, a.row_stride, ic.size(), done, packed_a_);
    for_each_block({done, pc.size()}, kr, [&](Range pr) {
      const Block panel{packed_a_ + pr.begin * ic.size(), kr, ic.size(), pr.size()};
      if (pr.size() < kr) std::fill_n(panel.data, panel.rows * kr, 0.0F);
      copy_block(kernels_, submatrix(a, 0, pr.begin), panel);
    });
    if (operands_.alpha == 1) return;
    for_each_block({0, pc.size()}, kr, [&](Range pr) {
      const Block panel{packed_a_ + pr.begin * ic.size(), kr, ic.size(), pr.size()};
      scale_block(kernels_, {&operands_.alpha, 0, 0},
                  pr.size() < kr ? panel : Block{panel.data, 0, 1, panel.rows * kr});
    });
  }

  void unpack_c(Range ic, Range jc, bool adds) const {
    for_each_block(jc, kernel_.nr, [&](Range jr) {
      const Block panel = panel_of_c(ic, jc, jr);
      const Block c = transposes_ ? part_of(operands_.c, jr, ic) : part_of(operands_.c, ic, jr);
      if (!adds) return copy_block(kernels_, transposes_ ? transpose_of(view_of(panel)) : view_of(panel), c);
      if (!transposes_) return add(panel, c);
      const Block turned{spare_panel_, c.columns, c.rows, c.columns};
      kernels_.transpose(panel.data, panel.row_stride, turned);
      add(turned, c);
    });
  }

  /// The CPU does not fetch ahead down the columns of a B that is stored by rows. This must be inlined, as
  /// GCC drops calls of a function that only prefetches.
  TILEFOLD_INLINE void prefetch_tile_below(Range pr, Range jr) const {
    if (b_.column_stride != 1 || pr.end + kernel_.kr > shape_.k) return;
    const float* const tile = submatrix(b_, pr.end, jr.begin).data;
    for (Index p = 0; p < kernel_.kr; ++p) {
      for (Index j = jr.size() - 1; j >= 0; j -= Index{cache_line / sizeof(float)})
        TILEFOLD_PREFETCH(tile + p * b_.row_stride + j, 0, 2);
    }
  }

  /// The micro-kernel has the last loop, ir. A tile that is partial, or not stored by rows, is copied first.
  void multiply_tile(Range pc, Range pr, Range jr, const Block& sums) const {
    const Index width = sums.row_stride;
    MatrixView tile = submatrix(b_, pr.begin, jr.begin);
    const bool is_whole = pr.size() == kernel_.kr && jr.size() == width;
    if (!is_whole || tile.column_stride != 1) {
      if (!is_whole) std::fill_n(staged_tile_, kernel_.kr * width, 0.0F);
      copy_block(kernels_, tile, {staged_tile_, width, pr.size(), jr.size()});
      tile = {staged_tile_, width, 1};
    }
    kernel_.multiply[width / kernels_.lanes - 1]({.rows = sums.rows,
                                                  .a = packed_a_ + (pr.begin - pc.begin) * sums.rows,
                                                  .b = tile.data,
                                                  .b_stride = tile.row_stride,
                                                  .c = sums.data,
                                                  .adds = pr.begin > pc.begin});
  }

  const KernelTable& kernels_;
  const ResidentKernel& kernel_;
  bool transposes_;
  const GemmOperands& operands_;
  MatrixView a_;
  MatrixView b_;
  GemmShape shape_;
  CacheBlocks blocks_;
  float* staged_tile_;
  float* spare_panel_;  ///< as large as a micro-panel of C
  float* packed_c_;
  float* packed_a_;
};

CacheBlocks BResidentNest::limits_for_caches(const KernelTable& kernels, Index k, bool c_in_l3, int threads) {
  const ResidentKernel kernel = resident_kernel(kernels);
  const Index in_l1 = host_cpu().l1.bytes / Index{sizeof(float)};
  if (c_in_l3) {
    constexpr Index kc = 512;
    const Index mc = std::min(in_l1 / kernel.nr, lines_in_l2(std::min(kc, k)));
    return {mc, lines_in_l3(mc, threads), kc};
  }
  // Taller blocks would leave those of C too narrow to repay packing A.
  const Index mc = std::min<Index>(in_l1 / 2 / kernel.kr, 512);
  return {mc, lines_in_l2(mc), max_kc};
}

BResidentNest::BResidentNest(const KernelTable& kernels, GemmShape shape, bool c_in_l3, bool transposes,
                             CacheBlocks limits)
    : kernels_(kernels),
      kernel_(resident_kernel(kernels)),
      c_in_l3_(c_in_l3),
      transposes_(transposes),
      tile_{1, kernel_.nr, kernel_.kr},
      limits_(limits) {
  if (transposes) std::swap(shape.m, shape.n);
  largest_ = limits_.bounded(shape, tile_);
}

Index BResidentNest::scratch_size() const {
  return kernel_.kr * kernel_.nr + largest_.mc * (kernel_.nr + largest_.nc + largest_.kc);
}

void BResidentNest::run(const GemmOperands& operands, float* scratch) const {
  const Run loops(*this, operands, scratch);
  c_in_l3_ ? loops.with_c_in_l3() : loops.with_c_in_l2();
}

}  // namespace tilefold
