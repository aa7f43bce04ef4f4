// Random numbers that are a function of their position, so that threads may compute them in any order.
#pragma once

#include <cstdint>

namespace tilefold {

/// An endless row of random numbers: Steele, Lea and Flood's SplitMix64, entered at any position.
struct Draw {
  std::uint64_t key = 0;

  [[nodiscard]] constexpr std::uint64_t bits(std::uint64_t position) const {
    std::uint64_t mixed = key + (position + 1) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  /// At least 0, and below 1.
  [[nodiscard]] constexpr double uniform(std::uint64_t position) const {
    return static_cast<double>(bits(position) >> 11) * 0x1p-53;
  }
};

/// A session's supply of draws. Each run of a random node takes the next.
struct RandomStream {
  std::uint64_t seed = 0;
  std::uint64_t taken = 0;

  Draw next(std::uint64_t node_seed) { return {Draw{Draw{seed}.bits(node_seed)}.bits(taken++)}; }
};

}  // namespace tilefold
