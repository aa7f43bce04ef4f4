// The ISAs that weights can be packed for, on any machine. Packing depends on the sizes of an ISA's tiles,
// and not on its code.
#pragma once

#include <string>
#include <string_view>

#include "microkernels/table.hpp"

namespace tilefold {

/// The ISA, with whatever else decides its tiles: "avx2", "neon", "neon_armv7", "sve256" or "rvv128".
std::string target_name(const KernelTable& kernels);

/// The table that this CPU and build have for a target, or null.
const KernelTable* find_target(std::string_view name);

/// A table with the target's tiles, which can pack but not multiply. Throws if there is no such target.
KernelTable packing_table(std::string_view name);

}  // namespace tilefold
