#pragma once

#include <span>
#include <string_view>

#include "microkernels/table.hpp"

namespace tilefold {

/// The tables that both this build and this CPU have, best first. The scalar one is always last.
std::span<const KernelTable> available_kernels();

/// The table of that name, or the best for an empty name. Throws if it is not available.
const KernelTable& select_kernels(std::string_view isa = {});

}  // namespace tilefold
