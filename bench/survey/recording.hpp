// Reading sensors while work runs.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "survey/sensors.hpp"
#include "survey/timing.hpp"

namespace tilefold::bench {

struct Recording {
  std::vector<std::vector<Reading>> readings;  ///< of each sensor
  double seconds_per_run = 0;
};

/// Repeats the work, or rests if there is none. Sensors lag, so they are read only after `lead_in` seconds,
/// and then for `window` seconds.
Recording record(const std::vector<Sensor>& sensors, double lead_in, double window, std::optional<Work> work);

using Recorder = std::function<decltype(record)>;

}  // namespace tilefold::bench
