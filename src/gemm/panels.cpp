#include "gemm/panels.hpp"

#include "core/error.hpp"
#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"

namespace tilefold {
namespace {

/// Cycles for one step of depth, on a core with two multiply-add and two load ports and a latency of four.
double step_cycles(double rows, Index vectors) {
  const auto width = static_cast<double>(vectors);
  return vectors == 0 ? 0 : std::max({rows * width / 2, (rows + width) / 2, 4.4});
}

/// The same, across all `n` columns.
double strip_cycles(const KernelTable& kernels, Tile tile, double rows, Index n) {
  const Index whole_panels = n / tile.nr;
  return static_cast<double>(whole_panels) * step_cycles(rows, tile.nr / kernels.lanes) +
         step_cycles(rows, ceil_div(n % tile.nr, kernels.lanes));
}

/// The usual tile, unless another clearly wastes less on the last panel.
const GemmKernel* choose_kernel(const KernelTable& kernels, Index n) {
  const auto cycles_per_row = [&](const GemmKernel& kernel) {
    const auto rows = static_cast<double>(kernel.tile.mr);
    return strip_cycles(kernels, kernel.tile, rows, n) / rows;
  };
  const GemmKernel* best = kernels.gemm;
  for (const GemmKernel& kernel : kernels.gemm) {
    if (kernel.multiply != nullptr && cycles_per_row(kernel) < 0.99 * cycles_per_row(*best)) best = &kernel;
  }
  return best;
}

}  // namespace

Panels::Panels(const KernelTable& kernels, Index k, Index n, Index segment)
    : kernels_(&kernels),
      kernel_(choose_kernel(kernels, n)),
      k_(k),
      n_(n),
      width_(round_up(n, kernels.lanes)),
      period_(k) {
  checked_product({k, width_});
  const Index limit = depth_limit(kernels, tile());
  if (segment > limit) period_ = segment;
  // Depths in fours suit the unrolled loop.
  kc_ = even_block(period_, limit, segment > 1 && segment <= limit ? segment : 4);
}

void Panels::pack_block(MatrixView b, Range depth, Range columns, std::span<const float> scale,
                        float* to) const {
  for_each_block(columns, tile().nr, [&](Range panel) {
    const Block block{to, round_up(panel.size(), kernels_->lanes), depth.size(), panel.size()};
    to += block.rows * block.row_stride;
    if (block.columns != block.row_stride) std::fill(block.data, to, 0.0F);
    copy_block(*kernels_, submatrix(b, depth.begin, panel.begin), block);
    if (!scale.empty()) scale_block(*kernels_, {scale.data() + panel.begin, 0, 1}, block);
  });
}

void Panels::pack(MatrixView b, std::span<const float> scale, float* to) const {
  for (Range depth = depth_block(0); depth.begin < k_; depth = depth_block(depth.end)) {
    pack_block(b, depth, {0, n_}, scale, to + offset(depth, 0));
  }
}

std::string Panels::form() const {
  return concat(k_, "x", n_, " lanes ", kernels_->lanes, " nr ", tile().nr, " kc ", kc_, " period ", period_);
}

double Panels::cycles(Index m) const {
  if (m == 0) return 0;
  // Starting and storing a tile costs about as much as this many steps.
  constexpr Index steps_per_block = 4;
  const auto row_tiles = static_cast<double>(ceil_div(m, tile().mr));
  return row_tiles * strip_cycles(*kernels_, tile(), static_cast<double>(m) / row_tiles, n_) *
         static_cast<double>(k_ + steps_per_block * ceil_div(k_, kc_));
}

}  // namespace tilefold
