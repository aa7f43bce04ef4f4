#include "survey/energy.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "mock_folder.hpp"

namespace tilefold::bench {
namespace {

using Names = std::vector<std::string>;

/// For each supply, its sensors with a plus between them.
Names supplies_in(const MockFolder& sysfs) {
  Names names;
  for (const Supply& supply : find_supplies(sysfs.path()).readable) {
    std::string& name = names.emplace_back();
    for (const Sensor& sensor : supply.sensors) name += (name.empty() ? "" : "+") + sensor.name;
  }
  return names;
}

void add_zone(const MockFolder& sysfs, const std::string& id, const std::string& name) {
  sysfs.write("class/powercap/" + id,
              {{"name", name}, {"energy_uj", "2500000"}, {"max_energy_range_uj", "262143328850"}});
}

TEST(SurveySensors, NoPowercapZoneCountsTwice) {
  const MockFolder sysfs;
  sysfs.write("class/powercap/intel-rapl", {{"enabled", "1"}});
  add_zone(sysfs, "intel-rapl-mmio:0", "package-0");
  add_zone(sysfs, "intel-rapl-mmio:0:0", "dram");
  add_zone(sysfs, "intel-rapl:0", "package-0");
  add_zone(sysfs, "intel-rapl:0:0", "core");
  add_zone(sysfs, "intel-rapl:0:1", "uncore");
  add_zone(sysfs, "intel-rapl:0:2", "dram");
  add_zone(sysfs, "intel-rapl:1", "package-1");
  add_zone(sysfs, "intel-rapl:1:0", "dram");
  add_zone(sysfs, "intel-rapl:2", "psys");
  ASSERT_EQ(supplies_in(sysfs), (Names{"psys", "package-0+package-0/dram+package-1+package-1/dram"}));
  const Sensor package = find_supplies(sysfs.path()).readable[1].sensors[0];
  EXPECT_EQ(package.read(), 2.5);
  EXPECT_DOUBLE_EQ(package.range, 262143.32885);
}

TEST(SurveySensors, HwmonRailsStandAlone) {
  const MockFolder sysfs;
  sysfs.write("class/hwmon/hwmon0", {{"name", "amd_energy"},
                                     {"energy1_input", "1"},
                                     {"energy1_label", "Ecore000"},
                                     {"energy2_input", "1"},
                                     {"energy2_label", "Esocket0"},
                                     {"energy3_input", "1"},
                                     {"energy3_label", "Esocket1"}});
  sysfs.write(
      "class/hwmon/hwmon1",
      {{"name", "ina226"}, {"power1_input", "3500000"}, {"in1_input", "5000"}, {"curr1_input", "700"}});
  sysfs.write("class/hwmon/hwmon2", {{"name", "ina3221"},
                                     {"update_interval", "140"},
                                     {"in1_label", "VDD_IN"},
                                     {"in1_input", "5000"},
                                     {"curr1_input", "1200"},
                                     {"in2_input", "5000"},
                                     {"curr2_input", "400"},
                                     {"in3_enable", "0"},
                                     {"curr3_input", ""},
                                     {"in4_input", "6000"},
                                     {"curr4_input", "1600"}});
  sysfs.write("class/hwmon/hwmon3", {{"name", "other"}, {"in1_input", "5000"}, {"curr1_input", "1"}});
  ASSERT_EQ(supplies_in(sysfs), (Names{"amd_energy/Esocket0+amd_energy/Esocket1", "ina226/power1",
                                       "ina3221/VDD_IN", "ina3221/curr2"}));
  const auto [supplies, unreadable] = find_supplies(sysfs.path());
  EXPECT_EQ(supplies[1].sensors[0].read(), 3.5);
  EXPECT_EQ(supplies[2].sensors[0].read(), 6);
  EXPECT_EQ(supplies[2].sensors[0].period, 0.14);
  EXPECT_EQ(unreadable, Names{});
}

TEST(SurveySensors, ASlowCounterThatWrapsGivesItsPower) {
  const Sensor counter{.name = "", .path = "", .cumulative = true, .range = 5};
  std::vector<Reading> readings;  // 12 W, updated at every tenth reading
  for (int tick = 3; tick < 128; ++tick)
    readings.push_back({tick * 0.01, std::fmod(1.2 * std::floor(tick / 10.0), 5)});
  EXPECT_NEAR(*mean_watts(counter, readings), 12, 1e-9);
  EXPECT_FALSE(mean_watts({.name = "", .path = "", .cumulative = true}, readings)) << "its range is unknown";

  const auto watts = [&](const std::vector<Reading>& some) { return mean_watts(counter, some); };
  EXPECT_FALSE(watts({{0, 1}, {1, 1}, {2, 1}})) << "stuck";
  EXPECT_FALSE(watts({{0, 1}, {1, 2}, {2, 2}})) << "one change";
  EXPECT_FALSE(watts({{0, 1}, {1, 1.1}, {2, 0}, {3, 0.1}})) << "reset";
}

TEST(SurveySensors, PowerIsIntegratedOverUnevenSamples) {
  const Reading readings[] = {{10, 2}, {11, 2}, {14, 6}};
  EXPECT_EQ(mean_watts({}, readings), (2 * 1 + 4 * 3) / 4.0);
  EXPECT_FALSE(mean_watts({}, {readings, 1}));
}

TEST(SurveyEnergy, TheSupplyIsOneThatAnswersTheLoad) {
  const Response graphics{false, 30, 30.1}, cores{false, 0.5, 3}, board{false, 4, 7}, package{true, 1, 3};
  EXPECT_EQ(choose_supply({graphics, cores, board}), 2U);
  EXPECT_EQ(choose_supply({board, package}), 1U);
  EXPECT_EQ(choose_supply({{true, {}, {}}, cores}), 1U);
  EXPECT_FALSE(choose_supply({graphics}));
}

TEST(SurveyEnergy, WithoutAWorkingCounterThereIsAReasonAndNoEstimate) {
  const MockFolder sysfs;
  const auto expect_note = [&](const char* words) {
    const auto work = [] { pause_for(0.001); };
    EnergyMeter meter(sysfs.path(), work, 0.02, 0.02);
    EXPECT_NE(meter.note().find(words), std::string::npos) << meter.note();
    EXPECT_FALSE(meter.measure_idle());
    EXPECT_FALSE(meter.joules(work));
  };
  expect_note("has no powercap or hwmon");
  // Even root cannot read a folder.
  sysfs.write("class/powercap/intel-rapl:0/energy_uj", {});
  expect_note("may need root");
  add_zone(sysfs, "intel-rapl:1", "package-1");
  sysfs.write("class/hwmon/hwmon0", {{"name", "ina226"}, {"power1_input", "3500000"}});
  expect_note("stuck");
}

}  // namespace
}  // namespace tilefold::bench
