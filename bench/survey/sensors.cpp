#include "survey/sensors.hpp"

#include <set>

#include "input/files.hpp"
#include "survey/sysfs.hpp"

namespace tilefold::bench {
namespace {

/// One unreadable sensor spoils a sum.
void offer(Supplies& supplies, const Supply& supply) {
  for (const Sensor& sensor : supply.sensors) {
    if (!sensor.read()) return supplies.unreadable.push_back(sensor.path);
  }
  if (!supply.sensors.empty()) supplies.readable.push_back(supply);
}

/// Zones are named as in "intel-rapl:0", and their subzones as in "intel-rapl:0:1". A package includes its
/// subzones, except for "dram". "psys" includes the packages. A second driver, such as intel-rapl-mmio, may
/// show the same zones again.
void find_powercap(const std::string& folder, Supplies& supplies) {
  Supply packages{.sensors = {}, .is_processor = true};
  std::set<std::string> seen;
  for (const std::string& zone : entries_of(folder)) {
    const std::string path = zone + "/energy_uj";
    if (!cli::path_exists(path)) continue;
    const std::string id = last_name(zone);
    std::string name = read_text(zone + "/name");
    if (id.find(':') != id.rfind(':')) {
      if (name != "dram") continue;
      name = read_text(zone.substr(0, zone.rfind(':')) + "/name") + "/dram";
    }
    if (!seen.insert(name).second) continue;
    const Sensor sensor{.name = name,
                        .path = path,
                        .cumulative = true,
                        .range = read_number(zone + "/max_energy_range_uj").value_or(0) / 1e6};
    if (name.starts_with("package")) {
      packages.sensors.push_back(sensor);
    } else {
      offer(supplies, {{sensor}});
    }
  }
  offer(supplies, packages);
}

/// Nothing says which rail feeds which, so each stands alone. Only AMD's sockets are known to add up.
void find_hwmon(const std::string& chip, Supplies& supplies) {
  const std::string chip_name = read_text(chip + "/name");
  const double period = read_number(chip + "/update_interval").value_or(0) / 1e3;
  // `channel` is a path without its ending, as in ".../power1".
  const auto channels = [&](const char* kind) {
    std::vector<std::string> found = entries_of(chip, kind, "_input");
    for (std::string& path : found) path.resize(path.rfind('_'));
    return found;
  };
  const auto sensor_at = [&](const std::string& channel, const std::string& labelled) {
    const std::string label = read_text(labelled + "_label");
    return Sensor{.name = chip_name + '/' + (label.empty() ? last_name(channel) : label),
                  .path = channel + "_input",
                  .period = period};
  };

  Supply sockets{.sensors = {}, .is_processor = true};
  for (const std::string& channel : channels("energy")) {
    Sensor sensor = sensor_at(channel, channel);
    sensor.cumulative = true;
    if (sensor.name.find("/Esocket") != std::string::npos) {
      sockets.sensors.push_back(sensor);
    } else if (sensor.name.find("/Ecore") == std::string::npos) {
      offer(supplies, {{sensor}});
    }
  }
  offer(supplies, sockets);

  const std::vector<std::string> powers = channels("power");
  for (const std::string& channel : powers) offer(supplies, {{sensor_at(channel, channel)}});
  // Only INA chips are known to number a rail's bus voltage as they number its current. The INA3221's
  // fourth current is a sum, and its fourth voltage a shunt's.
  if (!powers.empty() || !chip_name.starts_with("ina")) return;
  for (const std::string rail : {"1", "2", "3"}) {
    const std::string voltage = chip + "/in" + rail;
    Sensor sensor = sensor_at(chip + "/curr" + rail, voltage);
    sensor.voltage_path = voltage + "_input";
    if (cli::path_exists(sensor.path) && read_text(voltage + "_enable") != "0") offer(supplies, {{sensor}});
  }
}

/// Measures from the counter's first change to its last, as it is up to date only at those moments.
std::optional<double> watts_from_counter(double range, std::span<const Reading> readings) {
  std::optional<double> first;
  double last = 0;
  double joules = 0;
  for (std::size_t i = 1; i < readings.size(); ++i) {
    double step = readings[i].value - readings[i - 1].value;
    if (step == 0) continue;
    if (step < 0) {
      // Readings come so often that a true wrap-around is from near the top to near the bottom.
      step += range;
      if (step < 0 || step > range / 2) return std::nullopt;
    }
    last = readings[i].seconds;
    if (first) joules += step;
    first = first.value_or(last);
  }
  if (!first || last == *first) return std::nullopt;
  return joules / (last - *first);
}

}  // namespace

std::optional<double> Sensor::read() const {
  const std::optional<double> value = read_number(path);
  const std::optional<double> factor = voltage_path.empty() ? 1.0 : read_number(voltage_path);
  if (!value || !factor) return std::nullopt;
  return *value * *factor / 1e6;
}

Supplies find_supplies(const std::string& sysfs) {
  Supplies supplies;
  find_powercap(sysfs + "/class/powercap", supplies);
  for (const std::string& chip : entries_of(sysfs + "/class/hwmon")) find_hwmon(chip, supplies);
  return supplies;
}

std::optional<double> mean_watts(const Sensor& sensor, std::span<const Reading> readings) {
  if (sensor.cumulative) return watts_from_counter(sensor.range, readings);
  if (readings.size() < 2) return std::nullopt;
  double joules = 0;
  for (std::size_t i = 1; i < readings.size(); ++i)
    joules +=
        (readings[i].value + readings[i - 1].value) / 2 * (readings[i].seconds - readings[i - 1].seconds);
  return joules / (readings.back().seconds - readings.front().seconds);
}

}  // namespace tilefold::bench
