#pragma once

#include <tilefold/model.hpp>

#include "runtime/execution.hpp"

namespace tilefold {

/// Runs the program, and gives what its layers write under the names that the model has for it.
std::vector<TracedValue> traced_values(const Program& program, Execution& execution,
                                       std::span<const Tensor> inputs, const RunExtras& extras);

}  // namespace tilefold
