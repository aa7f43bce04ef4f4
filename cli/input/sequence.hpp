// Inputs that have one more leading axis, time.
#pragma once

#include <vector>

#include <tilefold/tensor.hpp>

namespace tilefold::cli {

/// Throws unless all the inputs have the same number of steps, and hold something.
Index count_steps(const std::vector<Tensor>& inputs);
/// Refers to the inputs' memory.
std::vector<Tensor> step_of(const std::vector<Tensor>& inputs, Index step);

}  // namespace tilefold::cli
