#include "survey/health.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "core/platform.hpp"
#include "output/text.hpp"
#include "survey/host.hpp"
#include "survey/statistics.hpp"
#include "survey/sysfs.hpp"

namespace tilefold::bench {
namespace {

using Checkups = std::vector<Checkup>;
using Signs = std::vector<std::string>;

double cpu_seconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

bool is_hot(const std::string& zone) {
  const double temperature = read_number(zone + "/temp").value_or(0);
  for (const std::string& type : entries_of(zone, "trip_point_", "_type")) {
    const double trip = read_number(type.substr(0, type.rfind('_')) + "_temp").value_or(0);
    if (read_text(type) == "passive" && trip > 0 && temperature >= trip) return true;
  }
  return false;
}

Signs signs_of_other_work(const Checkups& checkups) {
  constexpr double tolerated_cores = 0.1;
  constexpr double tick_error = 0.05;  // seconds: the kernel counts in ticks
  constexpr double least_share = 0.9;
  const Checkup& first = checkups.front();
  const Checkup& last = checkups.back();
  const double seconds = last.seconds - first.seconds;
  Signs signs;
  const auto note = [&](const char* who, double taken) {
    if (taken > tolerated_cores * seconds + tick_error)
      signs.push_back(cli::formatted("%s took %.0f%% of a core", who, 100 * taken / seconds));
  };
  note("other programs", last.cores.busy - first.cores.busy - (last.own_cpu_seconds - first.own_cpu_seconds));
  note("the hypervisor", last.cores.stolen - first.cores.stolen);
  std::vector<double> shares;
  for (const Checkup& checkup : checkups) shares.push_back(checkup.sentinel_cpu_share);
  if (const double share = median_of(shares); share < least_share)
    signs.push_back(cli::formatted("a working thread ran for only %.0f%% of the time", 100 * share));
  return signs;
}

/// The last half against the first fifth, as a board may be hot within a minute.
double slowdown(const Checkups& checkups) {
  std::vector<double> early;
  std::vector<double> late;
  for (std::size_t i = 0; i < checkups.size(); ++i) {
    if (i <= checkups.size() / 5) early.push_back(checkups[i].sentinel_seconds);
    if (i >= checkups.size() / 2) late.push_back(checkups[i].sentinel_seconds);
  }
  return median_of(late) / median_of(early);
}

Signs signs_of_throttling(const Checkups& checkups) {
  constexpr double tolerated_slowdown = 1.1;
  constexpr std::size_t least_checkups = 5;
  Signs signs;
  const auto note = [&](const std::string& sign) {
    if (std::find(signs.begin(), signs.end(), sign) == signs.end()) signs.push_back(sign);
  };
  if (const double ratio = slowdown(checkups);
      checkups.size() >= least_checkups && ratio > tolerated_slowdown)
    note(cli::formatted("one kernel took %.0f%% longer late in the run than early", 100 * (ratio - 1)));
  const Thermals& first = checkups.front().thermals;
  for (const Checkup& checkup : checkups) {
    const Thermals& thermals = checkup.thermals;
    for (const auto& [policy, limit] : thermals.clock_limits) {
      if (first.clock_limits.contains(policy) && limit < first.clock_limits.at(policy))
        note("the clock limit of " + policy + " fell");
    }
    for (const std::string& zone : thermals.hot_zones) note(zone + " reached its trip point");
    if (thermals.throttle_events > first.throttle_events) note("the CPU counted thermal events");
    // Bits 0 to 3 are the present state. Bits 16 to 19 repeat them, but stay set until the next boot, so one
    // of those counts only if it was clear when the survey began.
    const unsigned long newly_set = thermals.firmware_flags & ~first.firmware_flags;
    const unsigned long flags = thermals.firmware_flags | newly_set >> 16;
    if ((flags & 0b0001) != 0) note("the firmware saw too low a voltage");
    if ((flags & 0b1110) != 0) note("the firmware lowered the clock");
  }
  return signs;
}

}  // namespace

CoreTimes parse_core_times(const std::string& stat, std::span<const int> cores, double ticks_per_second) {
  CoreTimes times;
  for (const std::string_view line : cli::split(stat, '\n')) {
    int core = 0;
    double user = 0, nice = 0, system = 0, irq = 0, softirq = 0, steal = 0;
    if (line.starts_with("cpu ") ||
        std::sscanf(std::string(line).c_str(), "cpu%d %lf %lf %lf %*f %*f %lf %lf %lf", &core, &user, &nice,
                    &system, &irq, &softirq, &steal) != 7 ||
        std::find(cores.begin(), cores.end(), core) == cores.end())
      continue;
    times.busy += (user + nice + system + irq + softirq) / ticks_per_second;
    times.stolen += steal / ticks_per_second;
  }
  return times;
}

Thermals read_thermals(const std::string& sysfs) {
  Thermals thermals;
  const std::string cpus = sysfs + "/devices/system/cpu";
  for (const std::string& policy : entries_of(cpus + "/cpufreq", "policy")) {
    if (const auto limit = read_number(policy + "/scaling_max_freq"))
      thermals.clock_limits[last_name(policy)] = *limit;
  }
  for (const std::string& cpu : entries_of(cpus, "cpu")) {
    for (const std::string& counter : entries_of(cpu + "/thermal_throttle", "", "_throttle_count"))
      thermals.throttle_events += read_number(counter).value_or(0);
  }
  for (const std::string& zone : entries_of(sysfs + "/class/thermal", "thermal_zone")) {
    if (is_hot(zone)) thermals.hot_zones.push_back(read_text(zone + "/type"));
  }
  for (const std::string& soc : entries_of(sysfs + "/devices/platform", "soc")) {
    for (const std::string& firmware : entries_of(soc, "", ":firmware"))
      thermals.firmware_flags |= std::strtoul(read_text(firmware + "/get_throttled").c_str(), nullptr, 16);
  }
  return thermals;
}

Checkup check_up(const std::string& sysfs, Work sentinel, double slice, std::span<const int> cores) {
  Checkup checkup{.thermals = read_thermals(sysfs)};
  const double start = now();
  const double cpu_start = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
  {
    const Pin pin(cores);
    checkup.sentinel_seconds = time_work(sentinel, slice);
  }
  checkup.seconds = now();
  checkup.sentinel_cpu_share = (cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - cpu_start) / (checkup.seconds - start);
  checkup.own_cpu_seconds = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
  checkup.cores =
      parse_core_times(read_text("/proc/stat"), allowed_cores(), static_cast<double>(sysconf(_SC_CLK_TCK)));
  return checkup;
}

std::vector<Warning> diagnose(const std::vector<Checkup>& checkups) {
  std::vector<Warning> warnings;
  if (const Signs signs = signs_of_other_work(checkups); !signs.empty())
    warnings.push_back({"busy", "The machine was busy: " + cli::join(signs, "; ") + "."});
  if (const Signs signs = signs_of_throttling(checkups); !signs.empty())
    warnings.push_back(
        {"throttled", "The CPU seems to have been throttled: " + cli::join(signs, "; ") + "."});
  return warnings;
}

}  // namespace tilefold::bench
