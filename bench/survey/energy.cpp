#include "survey/energy.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "output/text.hpp"

namespace tilefold::bench {
namespace {

constexpr double sampling_period = 0.005;
constexpr double updates_in_window = 10;

/// The readings of each sensor of a supply.
using Trace = std::vector<std::vector<Reading>>;

struct Recording {
  std::vector<Trace> traces;
  double seconds_per_run = 0;
};

/// Returns the seconds of one run.
double repeat_for(double seconds, Work work) {
  const double start = now();
  double runs = 0;
  do {
    work();
    ++runs;
  } while (now() - start < seconds);
  return (now() - start) / runs;
}

/// Repeats the work while another thread reads the sensors. That thread runs at rest too, so its own energy
/// is subtracted. Sensors lag, so the work starts a little earlier.
Recording record(const std::vector<Supply>& supplies, double window, Work work) {
  repeat_for(2 * window / updates_in_window, work);
  Recording recording;
  for (const Supply& supply : supplies) recording.traces.emplace_back(supply.sensors.size());
  const auto sample = [&] {
    for (std::size_t i = 0; i < supplies.size(); ++i) {
      for (std::size_t j = 0; j < supplies[i].sensors.size(); ++j) {
        if (const auto value = supplies[i].sensors[j].read())
          recording.traces[i][j].push_back({now(), *value});
      }
    }
  };
  std::atomic<bool> done = false;
  std::thread sampler([&] {
    for (; !done; pause_for(sampling_period)) sample();
  });
  const auto stop = [&] {
    done = true;
    sampler.join();
  };
  try {
    recording.seconds_per_run = repeat_for(window, work);
  } catch (...) {
    stop();
    throw;
  }
  stop();
  return recording;
}

void rest() { pause_for(sampling_period); }

std::optional<double> total_watts(const Supply& supply, const Trace& trace) {
  double total = 0;
  for (std::size_t i = 0; i < trace.size(); ++i) {
    const std::optional<double> watts = mean_watts(supply.sensors[i], trace[i]);
    if (!watts) return std::nullopt;
    total += *watts;
  }
  return total;
}

/// Of the slowest sensor. A counter shows its period, while a steady power looks the same at any.
double update_period(const Supply& supply, const Trace& trace, double seconds) {
  double period = 0;
  for (std::size_t i = 0; i < trace.size(); ++i) {
    period = std::max(period, supply.sensors[i].period);
    if (!supply.sensors[i].cumulative) continue;
    double changes = 0;
    for (std::size_t j = 1; j < trace[i].size(); ++j) changes += trace[i][j].value != trace[i][j - 1].value;
    period = std::max(period, seconds / changes);
  }
  return period;
}

}  // namespace

std::optional<std::size_t> choose_supply(const std::vector<Response>& responses) {
  constexpr double least_rise = 1.02;
  std::optional<std::size_t> chosen;
  std::pair<bool, double> best{false, 0};
  for (std::size_t i = 0; i < responses.size(); ++i) {
    const auto& [is_processor, idle, busy] = responses[i];
    if (!idle || !busy || *idle < 0 || *busy <= least_rise * *idle) continue;
    if (const std::pair merit(is_processor, *busy - *idle); merit > best) {
      best = merit;
      chosen = i;
    }
  }
  return chosen;
}

EnergyMeter::EnergyMeter(const std::string& sysfs, Work load, double probe, double least_window) {
  const auto [supplies, unreadable] = find_supplies(sysfs);
  const std::string denied =
      unreadable.empty() ? "" : "Cannot read " + cli::quote(unreadable[0]) + ", which may need root.";
  if (supplies.empty()) {
    note_ = denied.empty() ? "This machine has no powercap or hwmon energy counter." : denied;
    return;
  }
  const Recording idle = record(supplies, probe, [] { rest(); });
  const Recording busy = record(supplies, probe, load);
  std::vector<Response> responses;
  for (std::size_t i = 0; i < supplies.size(); ++i) {
    responses.push_back({supplies[i].is_processor, total_watts(supplies[i], idle.traces[i]),
                         total_watts(supplies[i], busy.traces[i])});
  }
  const std::optional<std::size_t> chosen = choose_supply(responses);
  if (!chosen) {
    note_ = "No energy counter rose under load: each is stuck, too slow, or measures something else.";
    if (!denied.empty()) note_ += ' ' + denied;
    return;
  }
  supply_ = supplies[*chosen];
  window_ = std::max(least_window, updates_in_window * update_period(supply_, busy.traces[*chosen], probe));
}

std::vector<std::string> EnergyMeter::names() const {
  std::vector<std::string> names;
  for (const Sensor& sensor : supply_.sensors) names.push_back(sensor.name);
  return names;
}

std::optional<double> EnergyMeter::measure_idle() {
  if (!works()) return std::nullopt;
  pause_for(window_);  // for threads to stop spinning, and clocks to fall
  idle_watts_ = total_watts(supply_, record({supply_}, window_, [] { rest(); }).traces[0]);
  return idle_watts_;
}

std::optional<double> EnergyMeter::joules(Work work) const {
  if (!idle_watts_) return std::nullopt;
  const Recording recording = record({supply_}, window_, work);
  const std::optional<double> watts = total_watts(supply_, recording.traces[0]);
  if (!watts) return std::nullopt;
  return (*watts - *idle_watts_) * recording.seconds_per_run;
}

}  // namespace tilefold::bench
