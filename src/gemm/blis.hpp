#pragma once

#include "gemm/gemm.hpp"

namespace tilefold {

bool has_blis();

/// One call of BLIS, on its own threads, with the epilogue as passes before and after. Only if `has_blis`.
void blis_gemm(const KernelTable& kernels, const GemmArgs& args, Index n, Index k, int threads);

}  // namespace tilefold
