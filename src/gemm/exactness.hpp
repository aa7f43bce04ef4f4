// When float arithmetic does not round.
#pragma once

#include <span>

#include <tilefold/tensor.hpp>

namespace tilefold {

/// Of either sign. Multiplying and dividing by one are exact.
bool is_power_of_two(float number);

/// Whether the weights are integers of up to 16 bits times one power of two, as those of a box, Sobel or
/// binomial filter are and trained ones are not. On integers, such a layer sums exactly in any order, so a
/// model may rely on its every bit. The answer comes after a few weights if it is no.
bool sums_exactly(std::span<const float> weights);
/// The same, for floats of 32 or 16 bits. It is false for other types.
bool sums_exactly(const Tensor& weights);

}  // namespace tilefold
