// Linux's energy and power sensors: finding them, and turning their readings into watts.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tilefold::bench {

struct Sensor {
  std::string name;
  std::string path;
  /// It counts microjoules. Otherwise it gives microwatts, or milliamperes if it has a `voltage_path`.
  bool cumulative = false;
  std::string voltage_path{};  ///< millivolts
  double range = 0;            ///< the joules at which it wraps around; 0 if unknown
  double period = 0;           ///< the seconds between its updates; 0 if unknown

  /// Joules if it is cumulative, and otherwise watts.
  [[nodiscard]] std::optional<double> read() const;
};

/// Sensors of which none includes another, so that their sum counts nothing twice.
struct Supply {
  std::vector<Sensor> sensors;
  /// Whether it is known to measure the processor. An hwmon rail may feed anything.
  bool is_processor = false;
};

struct Supplies {
  std::vector<Supply> readable;  ///< these may overlap, so only one is used
  std::vector<std::string> unreadable;
};

/// From class/powercap and class/hwmon under `sysfs`.
Supplies find_supplies(const std::string& sysfs);

struct Reading {
  double seconds = 0;
  double value = 0;
};

/// Nothing if the readings are too few, or a counter stood still or was reset.
std::optional<double> mean_watts(const Sensor& sensor, std::span<const Reading> readings);

}  // namespace tilefold::bench
