#pragma once

#include "survey/destination.hpp"
#include "survey/results.hpp"
#include "survey/settings.hpp"

namespace tilefold::bench {

/// Measures all that the settings ask for, and shows its progress.
Results run_survey(const SurveySettings& settings);

/// Prints the summary and writes the file, or prints that too if it cannot be written. Returns the exit
/// status.
int deliver(const Results& results, const Destination& destination);

/// The present time in UTC, in a format of `strftime`.
std::string utc_time(const char* format);

/// The commit that was built; empty outside a checkout. commit.cmake writes its definition.
extern const char* const source_commit;

}  // namespace tilefold::bench
