#pragma once

#include <optional>

#include "core/arithmetic.hpp"
#include "microkernels/table.hpp"

namespace tilefold {

/// What an 8-bit layer takes beyond a float one. Each sum is over (input - input_zero) * (weight - its zero
/// point). Without `scales` the output is the int32 sums, and otherwise epilogue(sum * scale * factor).
struct IntegerScaling {
  std::int32_t input_zero = 0;
  const float* scales = nullptr;
  Index scale_step = 1;            ///< 0 gives every channel the first
  const float* factors = nullptr;  ///< for each channel, or null
  /// Makes the output bytes, not floats. The epilogue may then only add a bias and clamp.
  std::optional<Quantization> quantization{};
  const std::uint8_t* table = nullptr;  ///< replaces each of those bytes with its entry
};

/// Where the sums go. `c` and the epilogue are those of `first_row` and column 0.
struct IntegerTarget {
  void* c = nullptr;
  Index c_stride = 0;
  Epilogue epilogue{};
  IntegerScaling scaling{};
  Index first_row = 0;
};

/// Room for kernels to read a whole vector past the end of an array.
inline constexpr Index vector_slack = 64;

/// Turns one worker's sums into the output that a run asks for, while they are in L1.
class IntegerOutput {
 public:
  static Index scratch_floats(Index channels) { return 2 * round_up(channels + vector_slack, 16); }

  IntegerOutput(const KernelTable& kernels, const IntegerTarget& target, Index channels, float* scratch);

  /// Of `sums`, only the elements and the stride are given.
  void write(ScaledSums sums, Range rows, Range channels) const;
  /// Applies the table, if there is one, to what has been written. It is fastest on whole rows.
  void look_up(Range rows, Range channels) const;

 private:
  const ByteKernels& kernels_;
  const IntegerTarget& target_;
  float* scales_;
  float* shifts_;
  float low_ = 0;
  float high_ = 0;
};

}  // namespace tilefold
