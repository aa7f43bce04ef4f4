#pragma once

#include <string>

#include "core/parallel.hpp"
#include "gemm/integer/driver.hpp"

namespace tilefold {

/// A product of 8-bit matrices, of which B is constant. A run may have any m, and is fastest near the planned
/// one.
class IntegerGemm {
 public:
  IntegerGemm(const KernelTable& kernels, GemmShape shape, DataType a_type);

  /// Element (p, j) is `b.data[p * row_stride + j * column_stride]`.
  void prepare(const Weights& b, Index row_stride, Index column_stride) {
    driver_.panels().pack(b, column_stride, row_stride);
  }

  /// `a` is the target's first row.
  void run(Index m, const std::uint8_t* a, Index a_stride, const IntegerTarget& target,
           const Workers& workers) const;
  /// Computes some rows on the calling worker, for a caller that shares the work out itself. `a` is the first
  /// of them.
  void run_rows(const IntegerTask& task, Range rows, const std::uint8_t* a, Index a_stride) const;

  [[nodiscard]] const IntegerDriver& driver() const { return driver_; }
  [[nodiscard]] static std::string algorithm() { return "int8 direct"; }
  [[nodiscard]] std::size_t packed_bytes() const { return driver_.panels().bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const { return driver_.workspace_bytes(); }

 private:
  IntegerDriver driver_;
  Index block_rows_;
};

}  // namespace tilefold
