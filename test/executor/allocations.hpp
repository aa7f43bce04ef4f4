#pragma once

#include <cstddef>

namespace tilefold::test {

/// Calls of any `operator new` so far, on all threads.
std::size_t allocation_count();

}  // namespace tilefold::test
