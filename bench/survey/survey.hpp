#pragma once

#include "survey/results.hpp"
#include "survey/settings.hpp"

namespace tilefold::bench {

/// Measures all that the settings ask for, and shows its progress.
Results run_survey(const SurveySettings& settings);

/// The present time in UTC, in a format of `strftime`.
std::string utc_time(const char* format);

/// The commit that was built; empty outside a checkout. commit.cmake writes its definition.
extern const char* const source_commit;

}  // namespace tilefold::bench
