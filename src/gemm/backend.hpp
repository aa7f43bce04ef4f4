#pragma once

#include <tilefold/options.hpp>

#include "microkernels/table.hpp"

namespace tilefold {

/// What does the arithmetic of a plan.
struct Backend {
  const KernelTable* kernels = nullptr;
  GemmProvider provider = GemmProvider::native;
};

/// Throws if the CPU lacks the ISA or the build lacks the provider.
Backend select_backend(const Options& options);

}  // namespace tilefold
