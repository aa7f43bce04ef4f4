#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace tilefold::ops::ml {

/// An integer that stands for a double. Keys are ordered as their numbers are, and the next number up has the
/// next key. Both zeros have the key 0.
using Key = std::int64_t;

/// No number has either, so they can stand for NaN.
inline constexpr Key lowest_key = std::numeric_limits<Key>::min();
inline constexpr Key highest_key = std::numeric_limits<Key>::max();

inline Key key_of(double number, Key if_nan = lowest_key) {
  constexpr auto infinity = std::bit_cast<Key>(std::numeric_limits<double>::infinity());
  const auto bits = std::bit_cast<Key>(number);
  const Key magnitude = bits & highest_key;
  // A branch on the sign would be mispredicted half of the time.
  const Key sign = bits >> 63;
  return magnitude > infinity ? if_nan : (magnitude ^ sign) - sign;
}

}  // namespace tilefold::ops::ml
