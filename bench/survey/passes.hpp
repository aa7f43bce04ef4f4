#pragma once

#include "survey/parts.hpp"

namespace tilefold::bench {

/// Makes the survey's visits in pass after pass, for about `seconds` beside the time that energy takes, and
/// shows its progress. A visit that throws is dropped, with a warning.
void run_passes(Survey& survey, double seconds, Work after_each);

}  // namespace tilefold::bench
