#pragma once

#include <cstdint>
#include <string>

#include "gemm/gemm.hpp"

namespace tilefold {

/// A borrowed matrix of 4-bit or 8-bit integers. Strides count elements, and a byte's low half comes first.
struct SmallIntegers {
  const std::uint8_t* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 0;
};

/// B[p][j] = (levels[p][j] - zero point[p / block][j]) * scales[p / block][j] * factor.
struct LowBitWeights {
  int bits = 4;  ///< or 8
  bool is_signed = false;
  Index block = 0;  ///< a multiple of 8, or at least k
  SmallIntegers levels{};
  MatrixView scales{};
  /// Integers like the levels, or floats, or neither: then each is `zero_point`.
  SmallIntegers zero_points{};
  MatrixView real_zero_points{};
  int zero_point = 0;
  float factor = 1;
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
  int bits_;
  LowBitMatrix b_;
  Panels panels_;
  PackedWeights packed_;
};

}  // namespace tilefold
