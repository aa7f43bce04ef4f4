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

inline constexpr auto wrapping_difference = []<class T>(T a, T b) {
  return static_cast<T>(wrapping(a) - wrapping(b));
};

inline constexpr auto wrapping_product = []<class T>(T a, T b) {
  if constexpr (std::is_floating_point_v<T>)
    return a * b;
  else
    return static_cast<T>(wrapping(a) * wrapping(b));
};

/// Both give NaN if either element is NaN.
inline constexpr auto larger = []<class T>(T a, T b) { return std::isnan(a) ? a : (a > b ? a : b); };
inline constexpr auto smaller = []<class T>(T a, T b) { return std::isnan(a) ? a : (a < b ? a : b); };

/// Sets y to the combination of two rows. y may be a.
using Combiner = void (*)(const void* a, const void* b, void* y, Index count);

template <const auto& combine, class T>
void combine_rows(const void* a, const void* b, void* y, Index count) {
  for (Index i = 0; i < count; ++i)
    static_cast<T*>(y)[i] = combine(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
}

/// For int32 or a wide type. Arithmetic that wraps is the same with a sign as without.
template <const auto& combine>
Combiner combiner(DataType type) {
  using Combine = decltype(combine);
  constexpr bool orders =
      std::is_same_v<Combine, const decltype(larger)&> || std::is_same_v<Combine, const decltype(smaller)&>;
  switch (type) {
    case DataType::int32:
      return combine_rows<combine, std::conditional_t<orders, std::int32_t, std::uint32_t>>;
    case DataType::int64:
      return combine_rows<combine, std::conditional_t<orders, std::int64_t, std::uint64_t>>;
    case DataType::uint64: return combine_rows<combine, std::uint64_t>;
    default: return combine_rows<combine, double>;
  }
}

}  // namespace tilefold
