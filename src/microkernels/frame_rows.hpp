// The kernels that convert camera frames. They are not in `KernelTable`, so that only a program that converts
// frames links them. Every ISA's give the same bits.
#pragma once

#include <cstdint>

#include "microkernels/table.hpp"

namespace tilefold {

/// Picks up to 16 bytes from 16 consecutive ones, as one instruction can.
struct ByteShuffle {
  static constexpr Index window = 16;

  std::uint8_t picks[window];
  std::int32_t start;  ///< of the window, in its row
  std::int32_t count;
};

/// What each output column draws on in one row of a frame. There is one tap, or an even number. Weights are
/// [tap][column], and samples [tap / 2][column][tap % 2], so that one shuffle picks both of two neighbours.
///
/// Kernels take whole blocks of columns. So they read up to a block past the end of these arrays, and write
/// up to a block past the end of a row of levels.
struct RowTaps {
  static constexpr Index block = 64;

  const std::uint8_t* samples[3];
  const float* weights;
  Index taps;
  Index columns;
};

/// luma = (max(Y, black) - black) * gain. Each colour adds U - 128 and V - 128 by these factors.
struct YuvFactors {
  float black;
  float gain;
  float red_v;
  float green_u;
  float green_v;
  float blue_u;
};

struct FrameKernels {
  /// Joins what the shuffles pick from a row, and may write a window's length more. The row that is
  /// likely to come next lies `ahead` bytes on.
  void (*gather)(const std::uint8_t* row, Index ahead, const ByteShuffle*, Index count, std::uint8_t* picked);
  /// These three turn each sample into levels from 0 to 255, and sum those by their weights. The first two
  /// read only `samples[0]`, and the last writes red, green and blue `stride` apart.
  void (*resize_bytes)(RowTaps, YuvFactors, float* levels);
  void (*resize_words)(RowTaps, float* levels);
  void (*resize_yuv)(RowTaps, YuvFactors, float* levels, Index stride);
  /// From three rows that lie `stride` apart, to `count` pixels.
  void (*interleave)(const float* x, Index stride, float* y, Index count);
  /// Clamps to the 256 integers from `lowest`, and rounds with ties to even.
  void (*to_bytes)(const float* x, float lowest, std::uint8_t* y, Index count);
};

/// The best that need no wider vectors than the table's.
const FrameKernels& frame_kernels(const KernelTable& table);

/// As `FrameKernels::gather`, but reads only the bytes that it picks, so the row may be shorter than a
/// window.
void gather_singly(const std::uint8_t* row, Index ahead, const ByteShuffle* shuffles, Index count,
                   std::uint8_t* picked);

}  // namespace tilefold
