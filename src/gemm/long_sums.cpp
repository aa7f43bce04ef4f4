#include "gemm/long_sums.hpp"

#include "core/arithmetic.hpp"
#include "gemm/copy.hpp"
#include "gemm/exactness.hpp"

namespace tilefold {
namespace {

/// The most pixels that one call of the kernel adds up.
constexpr Index longest_window = 128;
/// The outputs that are summed together. Each level of recursion has that many on the stack.
constexpr Index pairwise_rows = 4;
constexpr Index pairwise_columns = 64;

/// Pairwise summation.
void sum_halves(const KernelTable& kernels, const PoolWindows& windows, const Block& y) {
  if (windows.height * windows.width <= longest_window) return kernels.pool(windows, y);
  PoolWindows first = windows;
  PoolWindows second = windows;
  const bool by_rows = windows.height > 1;
  const auto side = by_rows ? &PoolWindows::height : &PoolWindows::width;
  first.*side /= 2;
  second.*side -= first.*side;
  second.input += first.*side * (by_rows ? windows.row_stride : windows.pixel_stride);

  float memory[pairwise_rows * pairwise_columns];
  const Block other{memory, y.columns, y.rows, y.columns};
  sum_halves(kernels, first, y);
  sum_halves(kernels, second, other);
  kernels.binary(BinaryOp::add, view_of(y), view_of(other), y);
}

}  // namespace

void sum_windows(const KernelTable& kernels, const PoolWindows& windows, const Block& y) {
  if (windows.height * windows.width <= longest_window) return kernels.pool(windows, y);
  PoolWindows part = windows;
  for_each_block({0, y.rows}, pairwise_rows, [&](Range rows) {
    for_each_block({0, y.columns}, pairwise_columns, [&](Range columns) {
      part.input = windows.input + rows.begin * windows.step + columns.begin;
      sum_halves(
          kernels, part,
          {y.data + rows.begin * y.row_stride + columns.begin, y.row_stride, rows.size(), columns.size()});
    });
  });
}

void average_windows(const KernelTable& kernels, PoolWindows windows, float divisor, const Block& y) {
  const bool multiplies = is_power_of_two(divisor);
  windows.scale = multiplies ? 1 / divisor : 1;
  sum_windows(kernels, windows, y);
  if (multiplies) return;
  const Block all = y.row_stride == y.columns ? Block{y.data, 0, 1, y.rows * y.columns} : y;
  kernels.binary(BinaryOp::divide, view_of(all), {&divisor, 0, 0}, all);
}

void add_row_product(const KernelTable& kernels, float alpha, const float* a, const MatrixView& b, Index k,
                     Index n, float* y) {
  // Along a column of B, each lane has a sum of its own.
  const Index most_depth = b.column_stride == 1 ? max_kc : max_kc * kernels.lanes;
  if (k <= most_depth) return kernels.gemv_unpacked(alpha, a, b, k, n, y);
  constexpr Index most_columns = 2048;
  float parts[most_columns];
  for_each_block({0, n}, most_columns, [&](Range columns) {
    std::fill_n(parts, columns.size(), 0.0F);
    for_each_block({0, k}, most_depth, [&](Range depth) {
      kernels.gemv_unpacked(alpha, a + depth.begin, submatrix(b, depth.begin, columns.begin), depth.size(),
                            columns.size(), parts);
      for (Index j = 0; j < columns.size(); ++j) carry(y[columns.begin + j], parts[j]);
    });
  });
}

}  // namespace tilefold
