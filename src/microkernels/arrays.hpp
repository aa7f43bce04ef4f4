// The kernels that serve operators on whole arrays. They keep the contract of `table.hpp`.
#pragma once

#include <cstdint>

#include <tilefold/types.hpp>

namespace tilefold {

/// A block of `rows` by `columns` outputs.
struct Block {
  float* data = nullptr;
  Index row_stride = 0;
  Index rows = 0;
  Index columns = 0;
};

/// A block of 8-bit outputs, signed or not.
struct ByteBlock {
  std::uint8_t* data = nullptr;
  Index row_stride = 0;
  Index rows = 0;
  Index columns = 0;
};

/// `max` and `min` give NaN if either operand is NaN. `prelu` takes the slope second.
enum class BinaryOp : std::uint8_t { add, subtract, multiply, divide, max, min, prelu };

/// y = (x - mean) * factor * gain + bias, where the factor is 1 / sqrt(mean((x - mean)²) + epsilon).
struct RowNormalization {
  bool centres = true;  ///< otherwise the mean counts as 0
  float epsilon = 0;
  const float* gain = nullptr;  ///< either may be null
  const float* bias = nullptr;
};

struct RowMoments {
  float mean;
  float factor;
};

struct ArrayKernels {};

}  // namespace tilefold
