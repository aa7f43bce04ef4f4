#pragma once

#include "ops/engines/staging.hpp"

namespace tilefold {

/// A formula of input 0, which is term 0, and of statistics of its lines, which are the next terms and lie in
/// scratch memory. It makes the output.
class LineFormula {
 public:
  static constexpr std::size_t most_statistics = 3;

  /// Each statistic lies as `statistics` says, which has 1 on the axes along the lines.
  LineFormula(OpContext& op, const View& statistics, Formula formula);

  [[nodiscard]] float* statistic(const RunContext& run, Index index) const {
    return memory_.data(run) + index * count_;
  }
  void apply(const RunContext& run) const;

 private:
  Index count_;
  Scratch<float> memory_;
  Kernel kernel_;
};

}  // namespace tilefold
