#pragma once

#include <cstddef>

namespace tilefold::test {

/// Calls of any `operator new` so far, on all threads.
std::size_t allocation_count();
/// What they have given and `operator delete` has not taken back.
std::size_t live_bytes();

/// After `spared` more allocations, makes the next fail, and if `for_good` all later ones too.
void fail_allocations(std::size_t spared, bool for_good);
/// Returns whether any failed.
bool stop_failing_allocations();

}  // namespace tilefold::test
