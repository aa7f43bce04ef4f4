// Reuse options that are well formed, but cannot do what their user expects.
#pragma once

#include <tilefold/tensor.hpp>

#include "arguments.hpp"

namespace tilefold::cli {

void warn_of_unused_reuse_options(const Arguments& arguments);

/// Catches a noise given in grey levels for an input that is not. `input` is one of the model's.
void warn_of_implausible_noise(const ReuseOptions& reuse, const Tensor& input);

}  // namespace tilefold::cli
