#pragma once

#include "gemm/integer/driver.hpp"

namespace tilefold {

/// A product of 8-bit matrices, of which B is constant. A run may have any m.
class IntegerGemm : public IntegerDriver {
 public:
  IntegerGemm(const KernelTable& kernels, GemmShape shape, DataType a_type, bool small_weights);

  void multiply(Index m, const std::uint8_t* a, Index a_stride, const IntegerTarget& target,
                const Workers& workers) const;
  /// One task's share, of which `a` is the first row.
  void multiply_rows(const IntegerTask& task, Range rows, const std::uint8_t* a, Index a_stride) const;

 private:
  Index block_rows_;
};

}  // namespace tilefold
