#include "gemm/blocking.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/cpu.hpp"
#include "core/knob.hpp"

namespace tilefold {

// After Low et al.: a panel of B and a tile's rows of A share L1's ways, less one that is left for C.
Index depth_limit(Tile tile, Index element_bytes) {
  const Cache& l1 = host_cpu().l1;
  const Index bytes = std::max<Index>(l1.ways - 1, 1) * l1.way_bytes();
  return KNOB(KC, std::clamp<Index>(bytes / ((tile.mr + tile.nr) * element_bytes), 64, max_kc));
}

// Half of L2, not all but two ways: its sets are picked by physical address, so they fill unevenly.
Index lines_in_l2(Index kc, Index element_bytes) {
  return std::clamp<Index>(KNOB(L2, host_cpu().l2.bytes / 2) / (kc * element_bytes), 64, 4096);
}

Blocking choose_blocking(GemmShape shape, Tile tile, Index kc, bool copies_a, Index element_bytes) {
  const Index in_l2 = lines_in_l2(kc, element_bytes);
  const Index in_l3 = host_cpu().l3.bytes / 4 / (kc * element_bytes);
  // The smaller operand waits in L2, so that the larger streams past once.
  const bool b_stays = KNOB(BS, shape.m < shape.n && shape.m <= in_l2);
  // C is revisited for each block of depth, and so should stay in cache too.
  const Index c_rows =
      shape.k > kc ? KNOB(CB, host_cpu().l3.bytes / 8) / (std::max<Index>(shape.n, 1) * 4) : in_l3;
  const Index most_rows = b_stays || copies_a ? in_l2 : std::max(in_l2, std::min(in_l3, c_rows));
  return {even_block(shape.m, most_rows, tile.mr), even_block(shape.n, in_l2, tile.nr), b_stays};
}

Grid::Grid(Index m, Index n, Index column_unit, int workers, double row_overhead, double column_overhead)
    : m_(m), n_(n), column_unit_(column_unit) {
  const Index units = ceil_div(n, column_unit);
  double least = std::numeric_limits<double>::infinity();
  for (Index across = 1; across <= std::min<Index>(workers, units); ++across) {
    const Index down = std::clamp<Index>(m, 1, workers / across);
    const auto rows = static_cast<double>(ceil_div(m, down));
    const auto columns = static_cast<double>(std::min(n, ceil_div(units, across) * column_unit));
    const double cost = rows * columns + rows * row_overhead + columns * column_overhead;
    if (cost < least) {
      least = cost;
      row_parts_ = down;
      column_parts_ = across;
    }
  }
}

double with_weight_traffic(double cycles, double bytes) {
  constexpr double bytes_per_cycle = 5;
  // Prefetching hides the smaller of the two, but not all of it.
  return std::hypot(cycles, bytes / bytes_per_cycle);
}

}  // namespace tilefold
