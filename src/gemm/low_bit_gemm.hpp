#pragma once

#include <cstdint>
#include <string>

#include "core/build.hpp"
#include "gemm/gemm.hpp"
#include "gemm/low_bit_weights.hpp"

namespace tilefold {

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
  /// The longest block of weights that are floats for which a scale is stored only once.
  static Index float_group(Index k) { return even_block(k, 256, narrow_slab); }

  [[nodiscard]] std::string algorithm() const;
  [[nodiscard]] std::size_t packed_bytes() const { return packed_->size(); }
  /// For each worker.
  [[nodiscard]] std::size_t workspace_bytes() const;

 private:
  [[nodiscard]] Index panel_width() const { return low_bit_vectors * panels_.kernels().lanes; }
  [[nodiscard]] bool holds_floats() const { return has_compression && b_.levels != Levels::integers; }
  [[nodiscard]] const LowBitKernels& kernels() const;
  [[nodiscard]] bool expands_blocks() const;
  void pack_panel(const LowBitWeights& from, std::span<const float> scale, Range columns,
                  std::uint32_t* to) const;
  void multiply_in_registers(const float* a, LowBitBlock block, Range rows, Range columns,
                             float* scratch) const;
  void multiply_by_blocks(const float* a, const LowBitBlock& whole, Range rows, Range columns,
                          float* scratch) const;

  Index m_;
  LowBitMatrix b_;
  Panels panels_;
  PackedWeights packed_;
};

}  // namespace tilefold
