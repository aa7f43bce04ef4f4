// The steps on a block of attention's scores that its engines share.
#pragma once

#include "microkernels/table.hpp"

namespace tilefold {

/// scores = limit * tanh(scores / limit)
void apply_softcap(const KernelTable& kernels, float limit, const Block& scores);

/// A softmax that takes its keys a tile at a time. Each query keeps its *peak*, the largest score so far, and
/// the *total* of exp(score - peak). Its sums gather the values with those same weights, are scaled down
/// whenever the peak rises, and are divided by the total at the end.
struct OnlineSoftmax {
  float* peaks;
  float* totals;
  Block sums;
};

/// Replaces a tile's scores with their weights, and makes the sums ready to take the weighted values. Before
/// the first tile only the peaks need be set. `spare` has room for two floats a row.
void weigh_scores(const KernelTable& kernels, const Block& scores, const OnlineSoftmax& softmax,
                  bool is_first, float* spare);

}  // namespace tilefold
