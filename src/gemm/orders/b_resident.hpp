#pragma once

#include "gemm/orders/nest.hpp"
#include "microkernels/resident.hpp"

namespace tilefold {

/// A3C2B0 and C3A2B0, which pack A and C, and load each tile of B from where it lies.
///
/// The transpose of A * B is that of B times that of A. So on transposed operands, the same loops and the
/// same micro-kernel are B3C2A0 and C3B2A0, with a tile of A in registers and vectors that run down C's
/// columns.
class BResidentNest {
 public:
  static CacheBlocks limits_for_caches(const KernelTable& kernels, Index k, bool c_in_l3, int threads);

  BResidentNest(const KernelTable& kernels, GemmShape shape, bool c_in_l3, bool transposes,
                CacheBlocks limits);

  /// In floats, for each thread.
  [[nodiscard]] Index scratch_size() const;
  /// Computes the product, or any part of it.
  void run(const GemmOperands& operands, float* scratch) const;

 private:
  class Run;

  const KernelTable& kernels_;
  ResidentKernel kernel_;
  bool c_in_l3_;
  bool transposes_;
  GemmShape tile_;
  CacheBlocks limits_;
  CacheBlocks largest_;
};

}  // namespace tilefold
