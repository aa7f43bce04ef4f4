// How two elements of any working type combine, in arithmetic, reductions and scatters alike.
#pragma once

#include <cmath>
#include <type_traits>

#include "ops/engines/convert.hpp"

namespace tilefold {

inline constexpr auto wrapping_sum = []<class T>(T a, T b) {
  if constexpr (std::is_floating_point_v<T>)
    return a + b;
  else
    return static_cast<T>(wrapping(a) + wrapping(b));
};

inline constexpr auto wrapping_product = []<class T>(T a, T b) {
  if constexpr (std::is_floating_point_v<T>)
    return a * b;
  else
    return static_cast<T>(wrapping(a) * wrapping(b));
};

/// Both give NaN if either element is NaN.
inline constexpr auto larger = []<class T>(T a, T b) { return a > b || std::isnan(a) ? a : b; };
inline constexpr auto smaller = []<class T>(T a, T b) { return a < b || std::isnan(a) ? a : b; };

}  // namespace tilefold
