// Whether the machine was throttled, or busy with other work, while it was measured.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "survey/results.hpp"
#include "survey/timing.hpp"

namespace tilefold::bench {

/// Seconds since boot, summed over some cores.
struct CoreTimes {
  double busy = 0;
  double stolen = 0;  ///< by a hypervisor
};

/// From the text of /proc/stat.
CoreTimes parse_core_times(const std::string& stat, std::span<const int> cores, double ticks_per_second);

struct Thermals {
  std::map<std::string, double> clock_limits;  ///< kHz, by cpufreq policy
  std::vector<std::string> hot_zones;          ///< those that have reached a trip point that slows the CPU
  double throttle_events = 0;
  unsigned long firmware_flags = 0;  ///< a Raspberry Pi's
};

Thermals read_thermals(const std::string& sysfs);

/// The state of the machine before a pass, or after the last.
struct Checkup {
  double seconds = 0;
  double own_cpu_seconds = 0;
  CoreTimes cores{};
  Thermals thermals{};
  /// The *sentinel* is one kernel on one thread, whose speed only the machine can change.
  double sentinel_seconds = 0;
  double sentinel_cpu_share = 1;  ///< its CPU time over its wall time
};

/// Times the sentinel on one of the `cores`, and reads the rest.
Checkup check_up(const std::string& sysfs, Work sentinel, double slice, std::span<const int> cores);

/// From at least two checkups, in order.
std::vector<Warning> diagnose(const std::vector<Checkup>& checkups);

}  // namespace tilefold::bench
