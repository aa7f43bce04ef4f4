#include "gemm/copy.hpp"

#include "core/arithmetic.hpp"

namespace tilefold {
namespace {

void copy_floats(const void* from, Index count, float* to) {
  std::memcpy(to, from, static_cast<std::size_t>(count) * sizeof(float));
}

}  // namespace

void copy_unaligned_block(const KernelTable& kernels, MatrixView from, const Block& to) {
  if (from.column_stride == 1 || from.row_stride != 1) {
    const Index run = from.column_stride == 1 ? to.columns : 1;
    for (Index i = 0; i < to.rows; ++i) {
      for (Index j = 0; j < to.columns; j += run)
        copy_floats(submatrix(from, i, j).data, run, to.data + i * to.row_stride + j);
    }
    return;
  }
  // Some CPUs trap on a vector that is not aligned to its elements, so a little at a time goes through L1.
  constexpr Index capacity = 2048;
  float staged[capacity];
  for_each_block({0, to.rows}, 128, [&](Range rows) {
    for_each_block({0, to.columns}, capacity / rows.size(), [&](Range columns) {
      const Index run = from.column_stride == rows.size() ? columns.size() : 1;
      for (Index j = 0; j < columns.size(); j += run)
        copy_floats(submatrix(from, rows.begin, columns.begin + j).data, run * rows.size(),
                    staged + j * rows.size());
      kernels.transpose(
          staged, rows.size(),
          {to.data + rows.begin * to.row_stride + columns.begin, to.row_stride, rows.size(), columns.size()});
    });
  });
}

}  // namespace tilefold
