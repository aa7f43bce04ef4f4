#pragma once

#include <cstdint>
#include <string>

#include "gemm/gemm.hpp"

namespace tilefold {

/// A borrowed matrix of integers of 2, 4 or 8 bits. Strides count elements, and a byte's low bits come first.
struct SmallIntegers {
  const std::uint8_t* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 0;
};

/// B[p][j] = (levels[p][j] - zero point[p / block][j]) * scales[p / block][j] * factor.
struct LowBitWeights {
  int bits = 4;  ///< or 8; or 2, which are packed as 4
  bool is_signed = false;
  Index block = 0;  ///< a multiple of 8, or at least k
  SmallIntegers levels{};
  /// If not null, row p of B has the levels of row `row_order[p]`.
  const Index* row_order = nullptr;
  MatrixView scales{};
  /// Integers like the levels, or floats, or neither: then each is `zero_point`.
  SmallIntegers zero_points{};
  MatrixView real_zero_points{};
  int zero_point = 0;
  float factor = 1;

  /// Selects the layout of bitsandbytes, whose 4-bit levels have no zero point, and stand for these 16
  /// numbers. A byte's high half comes first. Blocks run on from one column into the next, so the scales are
  /// one row, and k must be a multiple of 8. The numbers must outlive the product.
  const float* codebook = nullptr;
};

/// A product of floats with weights that stay low-bit in memory.
class LowBitGemm {
 public:
  /// `shared` gives the cache, and a further scale for each column; `origin` tells apart the matrices that
  /// have its id. `check` is called before packing, and so not where the cache has the weights already.
  LowBitGemm(
      const KernelTable& kernels, GemmShape shape, const LowBitWeights& b, const Weights& shared = {},
      const std::string& origin = {}, FunctionRef<void()> check = [] {});

  /// A and C are dense, with the rows that were planned for.
  void run(const float* a, float* c, const Epilogue& epilogue, const Workers& workers) const;

  /// Whether the weights of this depth can be packed.
  static bool takes(const LowBitWeights& b, Index k) { return b.codebook == nullptr || k % 8 == 0; }

  [[nodiscard]] std::string algorithm() const;
  [[nodiscard]] std::size_t packed_bytes() const { return packed_->size(); }
  /// For each worker.
  [[nodiscard]] std::size_t workspace_bytes() const;

 private:
  [[nodiscard]] Index panel_width() const { return low_bit_vectors * panels_.kernels().lanes; }
  [[nodiscard]] Index panel_words() const;
  [[nodiscard]] const LowBitKernels& kernels() const;
  [[nodiscard]] bool expands_blocks() const;
  void pack(const LowBitWeights& from, std::span<const float> scale, std::uint32_t* to) const;
  void multiply_in_registers(const float* a, LowBitBlock block, Range rows, Range columns,
                             float* scratch) const;
  void multiply_by_blocks(const float* a, const LowBitBlock& whole, Range rows, Range columns,
                          float* scratch) const;

  Index m_;
  int bits_;  ///< as packed
  LowBitMatrix b_;
  Panels panels_;
  PackedWeights packed_;
};

}  // namespace tilefold
