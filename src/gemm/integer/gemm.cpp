#include "gemm/integer/gemm.hpp"

namespace tilefold {

IntegerGemm::IntegerGemm(const KernelTable& kernels, GemmShape shape, DataType a_type, bool small_weights)
    : IntegerDriver(kernels, {.n = shape.n, .inputs = shape.k, .small_weights = small_weights}, a_type),
      block_rows_(block_rows(shape.m, shape.k)) {
  reserve(block_rows_, reads_in_place() ? 0 : checked_product({block_rows_, shape.k}));
}

void IntegerGemm::multiply(Index m, const std::uint8_t* a, Index a_stride, const IntegerTarget& target,
                           const Workers& workers) const {
  run({0, m}, target, workers, [&](const IntegerTask& task, Range rows) {
    multiply_rows(task, rows, a + rows.begin * a_stride, a_stride);
  });
}

void IntegerGemm::multiply_rows(const IntegerTask& task, Range rows, const std::uint8_t* a,
                                Index a_stride) const {
  const bool in_place = reads_in_place();
  const Index stride = in_place ? a_stride : panels().shape().inputs;
  for_each_block(rows, block_rows_, [&](Range block) {
    const std::uint8_t* first = a + (block.begin - rows.begin) * a_stride;
    if (!in_place) task.copy(first, a_stride, 1, block.size(), 0);
    for (Index i = 0; i < block.size(); ++i) task.offsets()[i] = i * stride;
    constexpr Index only_segment = 0;
    task.multiply(in_place ? static_cast<const void*>(first) : task.copied(), &only_segment, block, 0);
  });
}

}  // namespace tilefold
