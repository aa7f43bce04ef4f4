#pragma once

#include <string>

namespace tilefold::bench {

/// The kernels that BLIS has chosen for this CPU, such as "haswell". Empty in a build without it.
std::string blis_kernels();

}  // namespace tilefold::bench
