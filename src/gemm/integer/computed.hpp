#pragma once

#include "gemm/blocking.hpp"
#include "gemm/integer/output.hpp"

namespace tilefold {

/// A matrix of 8-bit levels, with any strides.
struct ByteMatrix {
  const std::uint8_t* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 0;
  DataType type = DataType::uint8;
  std::int32_t zero = 0;
};

/// A product of two computed matrices of bytes, as in attention. Each call packs what it needs of both.
class ComputedProduct {
 public:
  /// A call takes up to `shape.m` rows.
  ComputedProduct(const KernelTable& kernels, GemmShape shape);

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  /// The target's zero point is not read.
  void multiply(Index m, const ByteMatrix& a, const ByteMatrix& b, const IntegerTarget& target,
                std::byte* scratch) const;

 private:
  /// Each writes the sums of its lines too, as the kernel sees them, and returns the zero point that it sees.
  std::int32_t pack_rows(Index m, const ByteMatrix& a, std::byte* scratch) const;
  std::int32_t pack_panel(const ByteMatrix& b, Range columns, std::byte* scratch) const;

  const KernelTable& kernels_;
  const IntegerKernel& kernel_;
  GemmShape shape_;
  Index depth_;  ///< in whole steps

  // Places in the scratch.
  Index starts_at_;
  Index sums_at_;
  Index row_sums_at_;
  Index offsets_at_;
  Index line_at_;
  Index rows_at_;
  Index panel_at_;
  Index workspace_bytes_ = 0;
};

}  // namespace tilefold
