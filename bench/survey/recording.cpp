#include "survey/recording.hpp"

#include <atomic>
#include <thread>

namespace tilefold::bench {

Recording record(const std::vector<Sensor>& sensors, double lead_in, double window,
                 std::optional<Work> work) {
  constexpr double sampling_period = 0.005;
  const auto rest = [] { pause_for(sampling_period); };
  const Work activity = work.value_or(rest);
  Recording recording{std::vector<std::vector<Reading>>(sensors.size())};
  const auto sample = [&] {
    for (std::size_t i = 0; i < sensors.size(); ++i) {
      if (const auto value = sensors[i].read()) recording.readings[i].push_back({now(), *value});
    }
  };
  repeat_for(lead_in, activity);
  sample();
  // The sampler takes energy too. It takes as much at rest, so subtracting the idle power removes that.
  std::atomic<bool> done = false;
  std::thread sampler([&] {
    for (rest(); !done; rest()) sample();
  });
  const auto stop = [&] {
    done = true;
    sampler.join();
  };
  try {
    recording.seconds_per_run = repeat_for(window, activity);
  } catch (...) {
    stop();
    throw;
  }
  stop();
  sample();
  return recording;
}

}  // namespace tilefold::bench
