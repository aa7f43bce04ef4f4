#pragma once

#include <algorithm>
#include <cmath>

#include "ops/engines/staging.hpp"

namespace tilefold::ops {

/// The logarithm of the softmax of each line.
class LogSoftmax {
 public:
  LogSoftmax(OpContext& op, const Lines& lines) : lines_(lines), powers_(op, lines.size) {}

  void operator()(const RunContext& run, const float* x, float* y) const {
    if (lines_.size == 0) return;
    run.workers.parallel_for(
        lines_.count(), 6 * static_cast<double>(lines_.size), [&](Range share, int worker) {
          for (Index line = share.begin; line < share.end; ++line) {
            compute(run.kernels, x + lines_.start(line), y + lines_.start(line), powers_.data(run, worker));
          }
        });
  }

 private:
  void compute(const KernelTable& kernels, const float* x, float* y, float* powers) const {
    const Index size = lines_.size;
    const Index step = lines_.inner;
    float peak = x[0];
    for (Index i = 0; i < size; ++i) peak = std::max(peak, x[i * step]);
    for (Index i = 0; i < size; ++i) powers[i] = x[i * step] - peak;
    kernels.activate({Activation::Kind::exp}, powers, size, {powers, size, 1, size});
    const float logarithm = std::log(kernels.sum(powers, size));
    for (Index i = 0; i < size; ++i) y[i * step] = x[i * step] - peak - logarithm;
  }

  Lines lines_;
  Scratch<float> powers_;
};

}  // namespace tilefold::ops
