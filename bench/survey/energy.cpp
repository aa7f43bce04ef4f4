#include "survey/energy.hpp"

#include <algorithm>
#include <limits>

#include "output/text.hpp"

namespace tilefold::bench {
namespace {

constexpr double updates_in_window = 10;
constexpr std::size_t probe_rounds = 5;

/// What one sensor, or the sum of several, showed in the probes. Rest and load alternate, and rest is first.
struct Response {
  std::vector<std::optional<double>> watts = std::vector<std::optional<double>>(2 * probe_rounds, 0.0);
  double period = 0;  ///< the seconds between updates of the slowest sensor
};

void add_to(std::optional<double>& total, std::optional<double> watts) {
  total = total && watts ? std::optional(*total + *watts) : std::nullopt;
}

double count_changes(const std::vector<Recording>& probes, std::size_t sensor) {
  double changes = 0;
  for (const Recording& probe : probes) {
    const std::vector<Reading>& readings = probe.readings[sensor];
    for (std::size_t i = 1; i < readings.size(); ++i) changes += readings[i].value != readings[i - 1].value;
  }
  return changes;
}

/// The seconds between updates, for a sensor whose value changed so often in so many seconds.
double update_period(const Sensor& sensor, double changes, double seconds) {
  // A steady power may read the same after an update, so the driver knows better.
  if (!sensor.cumulative && sensor.period > 0) return sensor.period;
  if (changes < updates_in_window) return std::numeric_limits<double>::infinity();
  return std::max(sensor.period, seconds / changes);
}

/// The least rise under load. It is 0 unless every rise exceeds both the spread at rest and 2%.
double least_rise(const Response& response) {
  std::vector<double> idle;
  std::vector<double> rises;
  for (std::size_t i = 0; i < response.watts.size(); i += 2) {
    if (!response.watts[i] || !response.watts[i + 1]) continue;
    idle.push_back(*response.watts[i]);
    rises.push_back(*response.watts[i + 1] - idle.back());
  }
  if (rises.size() < probe_rounds - 1) return 0;  // a counter may stall once
  const auto [lowest, highest] = std::ranges::minmax(idle);
  const double rise = std::ranges::min(rises);
  return lowest >= 0 && rise > std::max(highest - lowest, 0.02 * highest) ? rise : 0;
}

}  // namespace

EnergyMeter::EnergyMeter(const std::string& sysfs, Work load, MeterTimes times, Recorder recorder)
    : recorder_(std::move(recorder)) {
  const auto [supplies, unreadable] = find_supplies(sysfs);
  if (!unreadable.empty())
    notes_.push_back("Cannot read " + cli::quote(unreadable[0]) + ", which may need root.");
  if (supplies.empty()) {
    if (notes_.empty()) notes_.emplace_back("This machine has no powercap or hwmon energy counter.");
    return;
  }
  std::vector<Sensor> all;
  for (const Supply& supply : supplies) all.insert(all.end(), supply.sensors.begin(), supply.sensors.end());
  std::vector<Recording> probes;
  for (std::size_t round = 0; round < probe_rounds; ++round) {
    probes.push_back(recorder_(all, times.probe / 2, times.probe, std::nullopt));
    probes.push_back(recorder_(all, times.probe / 2, times.probe, load));
  }

  std::pair<bool, double> best{false, 0};
  std::size_t next = 0;
  for (const Supply& supply : supplies) {
    std::vector<Sensor> live;
    Response response;
    for (const Sensor& sensor : supply.sensors) {
      const std::size_t index = next++;
      const double changes = count_changes(probes, index);
      // Some CPUs list a DRAM zone that they do not count.
      if (changes == 0 && sensor.name.ends_with("/dram")) continue;
      live.push_back(sensor);
      response.period =
          std::max(response.period, update_period(sensor, changes, 2 * probe_rounds * times.probe));
      for (std::size_t i = 0; i < probes.size(); ++i)
        add_to(response.watts[i], mean_watts(sensor, probes[i].readings[index]));
    }
    const double window = std::max(times.least_window, updates_in_window * response.period);
    const std::pair merit(supply.is_processor, least_rise(response));
    if (merit.second == 0 || window > times.longest_window || merit <= best) continue;
    best = merit;
    sensors_ = live;
    window_ = window;
  }
  if (!works())
    notes_.emplace_back(
        "No energy counter followed the load: each is stuck, too slow, or measures something else.");
}

std::vector<std::string> EnergyMeter::notes() const {
  std::vector<std::string> notes = notes_;
  if (has_lost_samples_)
    notes.emplace_back(
        "The counter stalled or was reset, so samples were lost, and figures with too few are missing.");
  return notes;
}

std::vector<std::string> EnergyMeter::names() const {
  std::vector<std::string> names;
  for (const Sensor& sensor : sensors_) names.push_back(sensor.name);
  return names;
}

std::optional<EnergyMeter::Power> EnergyMeter::measure(double lead_in, std::optional<Work> work) {
  constexpr int tries = 3;
  for (int i = 0; i < tries; ++i) {
    const Recording recording = recorder_(sensors_, lead_in, window_, work);
    std::optional<double> watts = 0;
    for (std::size_t j = 0; j < sensors_.size(); ++j)
      add_to(watts, mean_watts(sensors_[j], recording.readings[j]));
    if (watts) return Power{*watts, recording.seconds_per_run};
  }
  has_lost_samples_ = true;
  return std::nullopt;
}

std::optional<double> EnergyMeter::measure_idle() {
  idle_watts_.reset();
  if (!works()) return std::nullopt;
  // A whole window passes first, for threads to stop spinning and clocks to fall.
  if (const std::optional<Power> power = measure(window_, std::nullopt)) idle_watts_ = power->watts;
  return idle_watts_;
}

std::optional<double> EnergyMeter::joules(Work work) {
  if (!idle_watts_) return std::nullopt;
  const std::optional<Power> power = measure(2 * window_ / updates_in_window, work);
  if (!power) return std::nullopt;
  return (power->watts - *idle_watts_) * power->seconds_per_run;
}

}  // namespace tilefold::bench
