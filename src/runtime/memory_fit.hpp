// Planning under a memory limit.
#pragma once

#include <string>

#include "runtime/build_program.hpp"

namespace tilefold {

/// The fastest of a few programs that leaves room for one session, or else the smallest. Throws if not even
/// that could ever run, and says what would fit.
Program build_within_limit(const Recipe& recipe);

/// The end of a message for a program whose session does not fit beside these bytes.
std::string describe_need(const Program& program, std::size_t other_bytes);

}  // namespace tilefold
