#pragma once

#include <cmath>
#include <functional>
#include <map>

#include "mock_folder.hpp"
#include "survey/energy.hpp"
#include "survey/sysfs.hpp"

namespace tilefold::bench {

/// Sensors in a mock folder, whose readings are made up on a clock of its own. No work is run.
struct MockBoard {
  struct Source {
    std::function<double(bool is_loaded)> watts;  ///< asked once for each recording
    double period = 0.01;                         ///< between its updates
  };
  static constexpr double seconds_per_run = 0.002;

  MockFolder sysfs;
  std::map<std::string, Source> sources;
  double seconds = 0;
  int stalls = 0;  ///< the recordings to come in which nothing changes

  static Source steady(double idle, double rise, double period = 0.01) {
    return {[=](bool is_loaded) { return is_loaded ? idle + rise : idle; }, period};
  }

  /// It wraps around at 5 J.
  void add_zone(const std::string& id, const std::string& name, const Source& source) {
    sysfs.write("class/powercap/" + id,
                {{"name", last_name(name)}, {"energy_uj", "0"}, {"max_energy_range_uj", "5000000"}});
    sources[name] = source;
  }

  void add_rail(const std::string& chip, const Source& source) {
    sysfs.write("class/hwmon/" + chip, {{"name", chip}, {"power1_input", "0"}});
    sources[chip + "/power1"] = source;
  }

  Recording play(const std::vector<Sensor>& sensors, double window, bool is_loaded) {
    Recording recording{{}, seconds_per_run};
    const bool is_stalled = stalls > 0;
    stalls -= is_stalled;
    for (const Sensor& sensor : sensors) {
      const Source& source = sources.at(sensor.name);
      const double watts = source.watts(is_loaded);
      std::vector<Reading>& readings = recording.readings.emplace_back();
      for (int tick = 0; tick * 0.01 < window; ++tick) {
        const double time = seconds + tick * 0.01;
        const double updates = is_stalled ? 0 : std::floor(time / source.period + 1e-6);
        // A power's last digit flickers with each update.
        readings.push_back({time, sensor.cumulative ? std::fmod(watts * updates * source.period, sensor.range)
                                                    : watts + 1e-9 * std::fmod(updates, 2)});
      }
    }
    seconds += window;
    return recording;
  }

  EnergyMeter meter() {
    return {sysfs.path(),
            [] {},
            {.probe = 1, .least_window = 0.2, .longest_window = 5},
            [this](const std::vector<Sensor>& sensors, double, double window, std::optional<Work> work) {
              return play(sensors, window, work.has_value());
            }};
  }
};

}  // namespace tilefold::bench
