#pragma once

#include <string>

#include "core/parallel.hpp"
#include "gemm/low_bit_weights.hpp"
#include "gemm/weights.hpp"
#include "microkernels/block_dots.hpp"

namespace tilefold {

/// A product with low-bit weights that rounds A to int8 by groups, and sums each group in integers. Its
/// interface is `LowBitGemm`'s.
class LowBitDots {
 public:
  LowBitDots(
      const KernelTable& kernels, GemmShape shape, const LowBitWeights& b, const Weights& shared = {},
      const std::string& origin = {}, FunctionRef<void()> check = [] {});

  void run(const float* a, float* c, const Epilogue& epilogue, const Workers& workers) const;

  static bool takes(const KernelTable& kernels, const LowBitWeights& b) {
    return kernels.block_dots != nullptr && b.codebook == nullptr && b.real_zero_points.data == nullptr;
  }

  [[nodiscard]] std::string algorithm() const;
  [[nodiscard]] std::size_t packed_bytes() const { return packed_->size(); }
  [[nodiscard]] std::size_t workspace_bytes() const;

 private:
  [[nodiscard]] const BlockDotKernels& dots() const { return *kernels_->block_dots; }
  [[nodiscard]] Index quantized_row_bytes() const { return b_.groups * (b_.group + dot_step); }
  /// What is subtracted from unsigned levels and zero points.
  [[nodiscard]] int level_shift() const { return bits_ == 8 && dots().has_signed_bytes ? 128 : 0; }
  void pack_column(const LowBitWeights& from, Index column, float factor, std::byte* panel) const;
  void multiply(const float* a, float* c, const Epilogue& epilogue, Range rows, Range columns,
                std::int8_t* quantized) const;

  const KernelTable* kernels_;
  GemmShape shape_;
  int bits_;  ///< as packed
  Index panel_width_;
  BlockDotMatrix b_;
  Index rows_at_once_;
  PackedWeights packed_;
};

}  // namespace tilefold
