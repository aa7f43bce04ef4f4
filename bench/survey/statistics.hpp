#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace tilefold::bench {

/// The fewest that give an interval of 99% confidence.
inline constexpr std::size_t enough_samples = 8;

struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
};

/// Of at least one sample.
double median_of(std::vector<double> samples);

/// The median, between the two order statistics that enclose the true median with at least 99% confidence,
/// whatever the distribution. With fewer than eight samples none do, and the interval is their whole range.
Estimate estimate(std::vector<double> samples);

/// That interval's confidence. Nothing for one sample.
std::optional<double> confidence(std::size_t samples);

}  // namespace tilefold::bench
