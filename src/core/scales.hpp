// A quantization scale may be any finite number. Runs flush denormals, so tiny scales need care.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

namespace tilefold {

/// Whether products and quotients of two such scales are far from overflow and from the denormals.
inline bool is_ordinary_scale(float scale) {
  return std::abs(scale) >= 0x1p-60F && std::abs(scale) <= 0x1p60F;
}

/// Whether a scale is too small to be ordinary, but not zero. It looks at the bits, because a denormal equals
/// zero while denormals are flushed.
inline bool is_tiny_scale(float scale) {
  return std::abs(scale) < 0x1p-60F && std::bit_cast<std::uint32_t>(scale) << 1U != 0;
}

/// Whether the whole tensor that has these scales is tiny, so that flushing denormals might lose all of it. A
/// tiny channel beside ordinary ones counts for nothing, and is not worth their cost.
inline bool are_tiny_scales(std::span<const float> scales) {
  return std::ranges::none_of(scales, is_ordinary_scale) && std::ranges::any_of(scales, is_tiny_scale);
}

}  // namespace tilefold
