#pragma once

#include <algorithm>
#include <cmath>

#include "gemm/long_sums.hpp"
#include "ops/engines/staging.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {

/// Calls `visit` with a zero of the type in which the node computes: double for float64, and else float.
template <class Visit>
Kernel with_real_type(const OpContext& op, const Visit& visit) {
  return in_float64(op) ? visit(double{}) : visit(float{});
}

/// Replaces each element with its exponential, and returns their sum.
inline float exponentiate(const KernelTable& kernels, float* x, Index count) {
  kernels.activate({Activation::Kind::exp}, x, count, {x, count, 1, count});
  return kernels.sum(x, count);
}

inline double exponentiate(const KernelTable& /*kernels*/, double* x, Index count) {
  double total = 0;
  double part = 0;
  for (Index i = 0; i < count; ++i) {
    part += x[i] = std::exp(x[i]);
    carry(total, part);
  }
  return total;
}

/// The softmax of each line of a planar tensor, or its logarithm.
template <class T>
class PlanarSoftmax {
 public:
  PlanarSoftmax(OpContext& op, const Lines& lines, bool logarithmic)
      : lines_(lines), logarithmic_(logarithmic), powers_(op, lines.size) {}

  void operator()(const RunContext& run, const T* x, T* y) const {
    if (lines_.size == 0) return;
    run.workers.parallel_for(
        lines_.count(), 6 * static_cast<double>(lines_.size), [&](Range share, int worker) {
          for (Index line = share.begin; line < share.end; ++line) {
            compute(run.kernels, x + lines_.start(line), y + lines_.start(line), powers_.data(run, worker));
          }
        });
  }

 private:
  void compute(const KernelTable& kernels, const T* x, T* y, T* powers) const {
    const Index size = lines_.size;
    const Index step = lines_.inner;
    T peak = x[0];
    for (Index i = 0; i < size; ++i) peak = std::max(peak, x[i * step]);
    for (Index i = 0; i < size; ++i) powers[i] = x[i * step] - peak;
    if (!logarithmic_) {
      const T total = exponentiate(kernels, powers, size);
      for (Index i = 0; i < size; ++i) y[i * step] = powers[i] / total;
      return;
    }
    // The peak's term is 1, which would swamp a small sum of the others.
    if (T* own = std::find(powers, powers + size, 0); own != powers + size) *own = -INFINITY;
    const T logarithm = std::log1p(exponentiate(kernels, powers, size));
    for (Index i = 0; i < size; ++i) y[i * step] = x[i * step] - peak - logarithm;
  }

  Lines lines_;
  bool logarithmic_;
  Scratch<T> powers_;
};

}  // namespace tilefold::ops
