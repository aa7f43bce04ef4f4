// The kernels for products of int8 activations with low-bit weights. The rules of table.hpp hold here too.
//
// The depth is cut into *groups*, and those into *steps* of eight. Each group of a row of A has its own
// scale, and its products are summed in integers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "microkernels/table.hpp"

namespace tilefold {

inline constexpr Index dot_step = 8;
inline constexpr Index longest_dot_group = 32;
/// How far ahead kernels fetch the weights.
inline constexpr Index dot_prefetch_bytes = 8192;

/// Weights of 4 or 8 bits, in panels of columns. The last panel is filled out with zeros.
///
/// A panel starts with a row of float factors. Each block then has a row of float16 scales, perhaps a row of
/// zero points in bytes, and its steps. With 8 bits, a step is two rows of words, and a word is four
/// consecutive levels of one column. With 4 bits, the second row lies in the high halves of the first's
/// bytes. A level stands for (level - zero point) * scale * factor.
struct BlockDotMatrix {
  const std::byte* panels = nullptr;
  Index panel_bytes = 0;
  Index group = 0;  ///< 8, 16 or 32
  Index groups = 0;
  Index groups_per_block = 0;
  bool has_zero_points = false;
  std::int32_t zero_point = 0;  ///< of every block, if they have none of their own
};

/// A quantized row has one of these before the steps of each group.
struct DotGroupHeader {
  /// Minus the sum of the levels, times the weights' zero point if they have only one.
  std::int32_t correction;
  float scale;
};
static_assert(sizeof(DotGroupHeader) == dot_step);

/// C = epilogue(A * B). Of activations, only a clamp is applied.
struct BlockDotProduct {
  Index m = 0;
  Index n = 0;
  const std::int8_t* a = nullptr;  ///< as `quantize` leaves it
  BlockDotMatrix b{};
  float* c = nullptr;
  Index c_stride = 0;
  Epilogue epilogue{};
};

struct BlockDotKernels {
  Index (*panel_width)() = nullptr;
  /// Whether 8-bit levels and their zero points are held less 128, as signed bytes.
  bool has_signed_bytes = false;
  Index strip_rows = 0;
  /// Rounds m dense rows of k floats to levels from -127 to 127, for a product with `b`. They are written in
  /// strips of `strip_rows`, or fewer in the last, whose rows take turns with each header and each step. A
  /// group with a number that is not finite gets the scale NaN. `to` is aligned to a step.
  void (*quantize)(const float* a, Index m, Index k, const BlockDotMatrix& b, std::int8_t* to) = nullptr;
  void (*multiply_four_bit)(const BlockDotProduct&) = nullptr;
  void (*multiply_eight_bit)(const BlockDotProduct&) = nullptr;
};

}  // namespace tilefold
