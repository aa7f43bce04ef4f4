#include "ops/attention/scores.hpp"

#include <algorithm>

#include "gemm/copy.hpp"

namespace tilefold {

void apply_softcap(const KernelTable& kernels, float limit, const Block& scores) {
  kernels.binary(BinaryOp::divide, view_of(scores), {&limit, 0, 0}, scores);
  kernels.activate({Activation::Kind::tanh}, scores.data, scores.row_stride, scores);
  scale_block(kernels, {&limit, 0, 0}, scores);
}

void weigh_scores(const KernelTable& kernels, const Block& scores, const OnlineSoftmax& softmax,
                  bool is_first, float* spare) {
  if (is_first) return kernels.exponentiate(scores, softmax.peaks, softmax.totals);
  const Block factors{spare, 0, 1, scores.rows};
  float* const added = spare + scores.rows;
  std::copy_n(softmax.peaks, scores.rows, factors.data);
  kernels.exponentiate(scores, softmax.peaks, added);
  const bool has_risen = !std::equal(softmax.peaks, softmax.peaks + scores.rows, factors.data);
  kernels.binary(BinaryOp::subtract, view_of(factors), {softmax.peaks, 0, 1}, factors);
  kernels.activate({Activation::Kind::exp}, factors.data, 0, factors);
  if (has_risen) scale_block(kernels, {factors.data, 1, 0}, softmax.sums);
  for (Index row = 0; row < scores.rows; ++row)
    softmax.totals[row] = softmax.totals[row] * factors.data[row] + added[row];
}

}  // namespace tilefold
