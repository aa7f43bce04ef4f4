#include <cmath>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {

Kernel log_cum_sum_exp(OpContext& op) {
  const Value& input = real_input(op, 0);
  const Lines lines(input.shape, resolve_axis(op.integer("axis", 0), input.rank()));
  op.set_output(input.type, input.shape);
  if (op.shapes_only()) return {};

  const Source<double> source(op, 0);
  return [=, output = Sink<double>(op)](const RunContext& run) {
    const double* x = source.read(run);
    double* y = output.data(run);
    run.workers.parallel_for(lines.count(), 50 * static_cast<double>(lines.size), [&](Range share, int) {
      for (Index line = share.begin; line < share.end; ++line) {
        // The sum so far is exp(peak) * (1 + others), which neither overflows nor loses small terms.
        double peak = -INFINITY;
        double others = 0;
        for (Index i = 0, at = lines.start(line); i < lines.size; ++i, at += lines.inner) {
          if (x[at] > peak || std::isnan(x[at])) {
            others = (others + 1) * std::exp(peak - x[at]);
            peak = x[at];
          } else if (std::isfinite(peak)) {
            others += std::exp(x[at] - peak);
          }
          y[at] = peak + std::log1p(others);
        }
      }
    });
    output.commit(run);
  };
}

}  // namespace tilefold::ops
