#pragma once

#include "microkernels/table.hpp"

namespace tilefold {

struct Panels {};

}  // namespace tilefold
