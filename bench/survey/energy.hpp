// The energy that work takes, beyond what the idle machine would have taken.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "survey/sensors.hpp"
#include "survey/timing.hpp"

namespace tilefold::bench {

/// How a supply answered a load.
struct Response {
  bool is_processor = false;
  std::optional<double> idle_watts;
  std::optional<double> busy_watts;
};

/// Of the supplies whose power rose: the processor's, or else the one that rose most. Where rails feed each
/// other, that is the outermost.
std::optional<std::size_t> choose_supply(const std::vector<Response>& responses);

class EnergyMeter {
 public:
  /// One that measures nothing, for this reason.
  explicit EnergyMeter(std::string note) : note_(std::move(note)) {}
  /// Watches every supply under `sysfs` for `probe` seconds at rest and as long under `load`, and keeps one.
  /// Later measurements take at least `least_window` seconds.
  EnergyMeter(const std::string& sysfs, Work load, double probe, double least_window);

  [[nodiscard]] bool works() const { return !supply_.sensors.empty(); }
  /// Why it does not.
  [[nodiscard]] const std::string& note() const { return note_; }
  [[nodiscard]] std::vector<std::string> names() const;
  /// The seconds that a measurement takes: enough for ten updates of the sensors.
  [[nodiscard]] double window() const { return window_; }

  /// Rests, and returns the watts that `joules` subtracts from now on.
  std::optional<double> measure_idle();
  /// For one run of the work. Nothing if a sensor failed, here or at rest.
  [[nodiscard]] std::optional<double> joules(Work work) const;

 private:
  Supply supply_;
  std::string note_;
  double window_ = 0;
  std::optional<double> idle_watts_;
};

}  // namespace tilefold::bench
