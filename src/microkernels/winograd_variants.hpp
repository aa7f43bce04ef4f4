// Each Winograd variant is described once, by its interpolation points. All its matrices follow from them by
// the Toom-Cook construction.
#pragma once

#include "microkernels/table.hpp"

namespace tilefold {

inline constexpr int max_winograd_points = 8;

/// F(outputs, taps). Its points are, in order: 0, each of `pairs` with both signs, and infinity.
struct WinogradVariant {
  int outputs;
  int taps;
  double pairs[(max_winograd_points - 2) / 2];

  [[nodiscard]] constexpr int points() const { return outputs + taps - 1; }

  /// A finite point.
  [[nodiscard]] constexpr double point(int index) const {
    if (index == 0) return 0;
    return index % 2 == 1 ? pairs[index / 2] : -pairs[index / 2 - 1];
  }
};

/// F(4,3)'s points lie closer together than the textbook's 1 and 2, which makes its rounding error smaller.
inline constexpr WinogradVariant winograd_variants[winograd_variant_count] = {
    {2, 3, {1}},
    {4, 3, {0.625, 1.5}},
    {6, 3, {1, 2, 0.5}},
    {4, 5, {1, 2, 0.5}},
};

/// The variant whose points the transforms along one axis use.
inline constexpr int row_winograd_variant = 2;

/// Coefficients of a polynomial, lowest power first, or of a sum over the points.
struct WinogradRow {
  double at[max_winograd_points] = {};
};

/// Row `index` of the input transform: the polynomial whose roots are all the other finite points.
constexpr WinogradRow winograd_input_row(const WinogradVariant& variant, int index) {
  WinogradRow row{{1}};
  for (int other = 0; other < variant.points() - 1; ++other) {
    if (other == index) continue;
    for (int power = variant.points() - 1; power >= 0; --power) {
      row.at[power] = (power > 0 ? row.at[power - 1] : 0) - variant.point(other) * row.at[power];
    }
  }
  return row;
}

/// Point `index` to the powers 0 to `count` - 1. Infinity picks out the last of them.
constexpr WinogradRow winograd_powers(const WinogradVariant& variant, int index, int count) {
  WinogradRow row;
  if (index == variant.points() - 1) {
    row.at[count - 1] = 1;
    return row;
  }
  for (int power = 0; power < count; ++power)
    row.at[power] = power == 0 ? 1 : row.at[power - 1] * variant.point(index);
  return row;
}

/// Row `index` of the filter transform, which also takes the divisions of Lagrange's formula.
constexpr WinogradRow winograd_filter_row(const WinogradVariant& variant, int index) {
  WinogradRow row = winograd_powers(variant, index, variant.taps);
  if (index == variant.points() - 1) return row;
  for (int other = 0; other < variant.points() - 1; ++other) {
    if (other == index) continue;
    for (double& coefficient : row.at) coefficient /= variant.point(index) - variant.point(other);
  }
  return row;
}

}  // namespace tilefold
