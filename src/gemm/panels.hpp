#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "core/arithmetic.hpp"
#include "core/cpu.hpp"
#include "gemm/element_types.hpp"

namespace tilefold {

/// Runs the variant that suits the core which the calling thread is on.
template <class T>
void multiply_on_this_core(const GemmKernelOf<T>& kernel, const GemmBlockOf<T>& block) {
  if (kernel.multiply_on_a55 == nullptr) return kernel.multiply(block);
  const CoreKind core = current_core_kind();
  if (core == CoreKind::cortex_a55) return kernel.multiply_on_a55(block);
  if (core == CoreKind::cortex_a53 && kernel.multiply_on_a53 != nullptr) return kernel.multiply_on_a53(block);
  kernel.multiply(block);
}

/// The packed form of a k by n matrix B: blocks of depth, one after another, each laid out as `GemmBlock::b`.
/// It depends on neither the rows of A nor the threads, so one copy serves every plan, with the same results.
class Panels {
 public:
  /// No block of depth holds part of a `segment` together with anything else.
  Panels(const KernelTable& kernels, Index k, Index n, Index segment = 1, DataType type = DataType::float32);

  [[nodiscard]] const KernelTable& kernels() const { return *kernels_; }
  /// Of A, B and C alike: float32 or float16.
  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] Index element_bytes() const { return is_float16(type_) ? sizeof(Half) : sizeof(float); }
  [[nodiscard]] Index lanes() const { return lanes_of(*kernels_, type_); }
  [[nodiscard]] Tile tile() const { return tile_; }
  [[nodiscard]] Index k() const { return k_; }
  [[nodiscard]] Index n() const { return n_; }
  /// The greatest depth of a block.
  [[nodiscard]] Index kc() const { return kc_; }
  /// Elements in the packed matrix.
  [[nodiscard]] Index size() const { return k_ * width_; }
  [[nodiscard]] Index bytes() const { return size() * element_bytes(); }

  /// The block of depth that starts at `begin`; empty at k.
  [[nodiscard]] Range depth_block(Index begin) const {
    return {begin, std::min({begin + kc_, k_, period_ == k_ ? k_ : round_up(begin + 1, period_)})};
  }

  /// Where a block's columns lie, from `column` on, which starts a panel.
  [[nodiscard]] Index offset(Range depth, Index column) const {
    return depth.begin * width_ + column * depth.size();
  }

  /// Packs one block of B, as floats whatever the type. `scale` is empty, or holds a factor for each column
  /// of B.
  void pack_block(MatrixView b, Range depth, Range columns, std::span<const float> scale, float* to) const;
  /// Packs the panels of `columns` into the whole matrix at `to`. `b` and `scale` start at the first of
  /// those.
  void pack(MatrixView b, Range columns, std::span<const float> scale, std::byte* to) const;

  template <class T = float>
  void multiply(const GemmBlockOf<T>& block) const {
    multiply_on_this_core(kernels_for<T>(*kernels_).gemm[kernel_], block);
  }

  /// Names this form for the weight cache.
  [[nodiscard]] std::string form() const;

  /// An estimate for `m` rows, with all operands in cache.
  [[nodiscard]] double cycles(Index m) const;

 private:
  const KernelTable* kernels_;
  DataType type_;
  Index kernel_ = 0;  ///< among those of the table
  Tile tile_;
  Index k_;
  Index n_;
  Index width_;
  Index kc_ = 1;
  Index period_;  ///< blocks start afresh at its multiples
};

}  // namespace tilefold
