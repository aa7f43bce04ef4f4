#pragma once

#include "conv/convolution.hpp"

namespace tilefold {

/// Prepares the convolution, outside the weight cache, and returns the seconds that a run takes as a layer of
/// a network would: with its input in cache and its weights not.
double time_convolution(Convolution& convolution, const ConvProblem& problem, Weights weights,
                        const Threads& threads);

}  // namespace tilefold
