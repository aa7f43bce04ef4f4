// GELU in double precision, in forms that keep their digits in the negative tail.
#pragma once

#include <cmath>
#include <numbers>

namespace tilefold::ops {

inline double erf_gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }

inline double tanh_gelu(double x) {
  constexpr double rate = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / (1 + std::exp(-rate * (x + 0.044715 * x * x * x)));
}

}  // namespace tilefold::ops
