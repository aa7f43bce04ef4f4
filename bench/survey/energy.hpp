// The energy that work takes, beyond what the idle machine would have taken.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "survey/recording.hpp"

namespace tilefold::bench {

/// In seconds.
struct MeterTimes {
  double probe;  ///< of each rest and each load, while a supply is chosen
  double least_window;
  double longest_window;  ///< a supply that needs a longer one is not used
};

class EnergyMeter {
 public:
  /// One that measures nothing, for this reason.
  explicit EnergyMeter(std::string note) : notes_{std::move(note)} {}
  /// Watches every supply under `sysfs` at rest and under `load`, in turns. Of those that follow the load it
  /// keeps the processor's, or else the one that rises most: where rails feed each other, the outermost.
  EnergyMeter(const std::string& sysfs, Work load, MeterTimes times, Recorder recorder = record);

  [[nodiscard]] bool works() const { return !sensors_.empty(); }
  /// Sentences on what it could not read or measure.
  [[nodiscard]] std::vector<std::string> notes() const;
  [[nodiscard]] std::vector<std::string> names() const;
  /// The seconds that a measurement takes: enough for ten updates of the sensors.
  [[nodiscard]] double window() const { return window_; }

  /// Rests, and returns the watts that `joules` subtracts from now on.
  std::optional<double> measure_idle();
  /// For one run of the work. Nothing if a sensor kept failing, here or at rest.
  std::optional<double> joules(Work work);

 private:
  struct Power {
    double watts;
    double seconds_per_run;
  };
  std::optional<Power> measure(double lead_in, std::optional<Work> work);

  Recorder recorder_;
  std::vector<Sensor> sensors_;
  std::vector<std::string> notes_;
  double window_ = 0;
  std::optional<double> idle_watts_;
  bool has_lost_samples_ = false;
};

}  // namespace tilefold::bench
