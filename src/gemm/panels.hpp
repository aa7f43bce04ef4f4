#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "core/arithmetic.hpp"
#include "microkernels/table.hpp"

namespace tilefold {

/// The packed form of a k by n matrix B: blocks of depth, one after another, each laid out as `GemmBlock::b`.
/// It depends on neither the rows of A nor the threads, so one copy serves every plan, with the same results.
class Panels {
 public:
  /// No block of depth holds part of a `segment` together with anything else.
  Panels(const KernelTable& kernels, Index k, Index n, Index segment = 1);

  [[nodiscard]] const KernelTable& kernels() const { return *kernels_; }
  [[nodiscard]] const GemmKernel& kernel() const { return *kernel_; }
  [[nodiscard]] Tile tile() const { return kernel_->tile; }
  [[nodiscard]] Index k() const { return k_; }
  [[nodiscard]] Index n() const { return n_; }
  /// The greatest depth of a block.
  [[nodiscard]] Index kc() const { return kc_; }
  /// Floats in the packed matrix.
  [[nodiscard]] Index size() const { return k_ * width_; }

  /// The block of depth that starts at `begin`; empty at k.
  [[nodiscard]] Range depth_block(Index begin) const {
    return {begin, std::min({begin + kc_, k_, period_ == k_ ? k_ : round_up(begin + 1, period_)})};
  }

  /// Where a block's columns lie, from `column` on, which starts a panel.
  [[nodiscard]] Index offset(Range depth, Index column) const {
    return depth.begin * width_ + column * depth.size();
  }

  /// Packs one block of B. `scale` is empty, or holds a factor for each column of B.
  void pack_block(MatrixView b, Range depth, Range columns, std::span<const float> scale, float* to) const;
  void pack(MatrixView b, std::span<const float> scale, float* to) const;

  /// Names this form for the weight cache.
  [[nodiscard]] std::string form() const;

  /// An estimate for `m` rows, with all operands in cache.
  [[nodiscard]] double cycles(Index m) const;

 private:
  const KernelTable* kernels_;
  const GemmKernel* kernel_;
  Index k_;
  Index n_;
  Index width_;
  Index kc_ = 1;
  Index period_;  ///< blocks start afresh at its multiples
};

}  // namespace tilefold
