#pragma once

#include <cmath>

#include "ops/engines/combine.hpp"
#include "ops/engines/reducer.hpp"

namespace tilefold::ops {

/// The sum of the exponentials of float32, as exp(peak) * (1 + rest). The totals are the peak, which is the
/// largest element, and the rest. That is kept apart from the 1, which would swamp it where it is small.
class ExponentialFold final : public Fold {
 public:
  static constexpr double cycles = 1;

  void measure(const Part& part, const Totals& totals) const override {
    float peaks[Part::most_lines];
    float below[Part::most_lines];
    float level[Part::most_lines];
    const Sheet sheet = part.sheet();
    part.kernels.arrays.extremes(sheet, false, peaks);
    part.kernels.arrays.sum_pairs(SumPair::exponentials, sheet, peaks, below, level);
    totals.set_values(peaks);
    for (Index i = 0; i < part.lines; ++i)
      totals.second[i] = std::isfinite(peaks[i]) ? below[i] + (double{level[i]} - 1) : 0;
  }

  void merge(const Totals& totals, const Totals& later) const override {
    for (Index i = 0; i < totals.lines; ++i) {
      const double gap = totals.values()[i] - later.values()[i];
      const double high = gap > 0 ? totals.second[i] : later.second[i];
      const double low = gap > 0 ? later.second[i] : totals.second[i];
      totals.values()[i] = larger(totals.values()[i], later.values()[i]);
      totals.second[i] = std::isnan(gap) ? 0 : high + (1 + low) * std::exp(-std::abs(gap));
    }
  }
};

}  // namespace tilefold::ops
