#include "commands/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "input/elements.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

constexpr double least_rms = 0.01;

/// By their bytes, as a double cannot hold every 64-bit integer.
Verdict compare_integers(const Tensor& actual, const Tensor& expected) {
  const std::size_t size = size_of(expected.type());
  const std::size_t count = element_count(expected);
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (std::memcmp(&actual.bytes()[i * size], &expected.bytes()[i * size], size) != 0) ++wrong;
  }
  return {wrong == 0, wrong == 0 ? "exact" : formatted("wrong in %zu of %zu elements", wrong, count)};
}

Verdict compare_floats(const std::vector<double>& actual, const std::vector<double>& expected,
                       double tolerance) {
  // Squares are taken in units of the largest value, so that they cannot overflow.
  double unit = least_rms;
  for (const double value : expected) unit = std::isfinite(value) ? std::max(unit, std::abs(value)) : unit;
  const auto square = [&](double value) { return (value / unit) * (value / unit); };

  double difference = 0, signal = 0, least_signal = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::isfinite(actual[i]) && std::isfinite(expected[i])) {
      difference += square(actual[i] - expected[i]);
      signal += square(expected[i]);
      least_signal += square(least_rms);
    } else if (actual[i] != expected[i] && !(std::isnan(actual[i]) && std::isnan(expected[i]))) {
      return {false, formatted("element %zu is %g instead of %g", i, actual[i], expected[i])};
    }
  }
  const double error = difference == 0 ? 0 : std::sqrt(difference / std::max(signal, least_signal));
  const bool passed = error <= tolerance;
  return {passed, formatted("relative error %.2e, %s %g", error, passed ? "within" : "over", tolerance),
          error};
}

}  // namespace

Verdict compare_numbers(const Tensor& actual, const Tensor& expected, double tolerance) {
  return compare_floats(to_doubles(actual), to_doubles(expected), tolerance);
}

Verdict compare(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return {false, describe(actual.type(), actual.shape()) + " instead of " +
                       describe(expected.type(), expected.shape())};
  }
  return is_floating(expected.type()) ? compare_numbers(actual, expected, tolerance)
                                      : compare_integers(actual, expected);
}

}  // namespace tilefold::cli
