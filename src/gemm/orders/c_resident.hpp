#pragma once

#include "gemm/orders/nest.hpp"
#include "gemm/panels.hpp"

namespace tilefold {

/// B3A2C0 and A3B2C0, which pack A and B and run the usual micro-kernel.
class CResidentNest {
 public:
  static CacheBlocks limits_for_caches(const Panels& panels, bool b_in_l3, int threads);

  CResidentNest(const Panels& panels, Index m, bool b_in_l3, CacheBlocks limits);

  /// In floats, for each thread.
  [[nodiscard]] Index scratch_size() const { return packed_b_size_ + packed_a_size_; }
  /// Computes the product, or any part of it.
  void run(const GemmOperands& operands, float* scratch) const;

 private:
  void pack_a(const GemmOperands& operands, Range rows, Range depth, float* to) const;

  const Panels& panels_;
  bool b_in_l3_;
  GemmShape tile_;
  CacheBlocks limits_;
  Index packed_a_size_;
  Index packed_b_size_;
};

}  // namespace tilefold
