#pragma once

#include "conv/integer/direct.hpp"

namespace tilefold {

/// Room for kernels to read a whole vector past the end of an array.
inline constexpr Index vector_slack = 64;

/// Turns one worker's sums into the output that a run asks for, while they are in L1.
class IntegerOutput {
 public:
  static Index scratch_floats(Index channels) { return 2 * round_up(channels + vector_slack, 16); }

  IntegerOutput(const KernelTable& kernels, const IntegerArgs& args, Index channels, float* scratch);

  /// Of `sums`, only the elements and the stride are given.
  void write(ScaledSums sums, Range pixels, Range channels) const;

 private:
  const ByteKernels& kernels_;
  const IntegerArgs& args_;
  float* scales_;
  float* shifts_;
  float low_ = 0;
  float high_ = 0;
};

}  // namespace tilefold
