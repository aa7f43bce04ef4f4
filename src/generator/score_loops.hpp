// The loops over a whole vocabulary, which the compiler vectorises. They give the same bits on every CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tilefold {

/// From float16.
void widen(const std::byte* halves, std::span<float> scores);

inline constexpr std::size_t score_block = 256;

/// Writes the largest score of each block, of which the last may be short. False if any score is NaN.
bool find_block_maxima(std::span<const float> scores, float* maxima);

/// Writes 2^30 * 2^((score - largest) * scale) as an integer, so that sums are exact. Returns their sum.
std::uint64_t weigh(std::span<const float> scores, float largest, float scale, std::uint32_t* weights);

}  // namespace tilefold
