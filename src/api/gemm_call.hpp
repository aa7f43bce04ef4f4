// What `gemm` does before it multiplies, whatever the loop order.
#pragma once

#include <tilefold/kernels.hpp>

#include "core/parallel.hpp"

namespace tilefold {

/// Throws if a size is out of range, a matrix is null or the rows of C overlap.
void check_gemm_operands(GemmShape shape, MatrixView a, MatrixView b, GemmOutput c);

/// Keeps the default pool alive afterwards, as starting it again would cost more than a small product.
Threads threads_for_one_call(const Options& options);

}  // namespace tilefold
