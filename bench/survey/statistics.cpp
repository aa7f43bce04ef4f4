#include "survey/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace tilefold::bench {
namespace {

struct Trimming {
  std::size_t dropped = 0;  ///< at each end
  double confidence = 0;
};

/// The interval misses the median if no more than `dropped` samples fall on one side of it. Each sample
/// does so with probability 1/2, so their number is binomial.
Trimming trimming_for(std::size_t samples) {
  const auto n = static_cast<double>(samples);
  const auto chance_of = [&](std::size_t count) {
    const auto k = static_cast<double>(count);
    return std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) - n * std::log(2.0));
  };
  Trimming result{0, 1 - 2 * chance_of(0)};
  while (result.dropped < samples / 2 && result.confidence - 2 * chance_of(result.dropped + 1) >= 0.99)
    result.confidence -= 2 * chance_of(++result.dropped);
  return result;
}

}  // namespace

double median_of(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

Estimate estimate(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  const std::size_t dropped = trimming_for(samples.size()).dropped;
  return {median_of(samples), samples[dropped], samples[samples.size() - 1 - dropped]};
}

std::optional<double> confidence(std::size_t samples) {
  if (samples < 2) return std::nullopt;
  return trimming_for(samples).confidence;
}

}  // namespace tilefold::bench
