#include "survey/energy.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "mock_board.hpp"
#include "output/text.hpp"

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

TEST(SurveySensors, AreReadWhileTheWorkRuns) {
  const MockFolder sysfs;
  add_zone(sysfs, "intel-rapl:0", "package-0");
  int runs = 0;
  const auto work = [&] {
    sysfs.write("class/powercap/intel-rapl:0", {{"energy_uj", std::to_string(++runs) + "000000"}});
  };
  const Recording recording = record(find_supplies(sysfs.path()).readable[0].sensors, 0, 0.02, work);
  ASSERT_GE(recording.readings[0].size(), 2U);
  EXPECT_EQ(recording.readings[0].front().value, 1) << "one run leads in";
  EXPECT_EQ(recording.readings[0].back().value, runs);
  EXPECT_GE(recording.seconds_per_run * (runs - 1), 0.0199);
}

bool has_note(const EnergyMeter& meter, const char* words) {
  return cli::join(meter.notes(), " ").find(words) != std::string::npos;
}

TEST(SurveyEnergy, TheSupplyIsOneThatFollowsTheLoad) {
  MockBoard board;
  board.add_rail("graphics", MockBoard::steady(30, 0.1));
  EXPECT_FALSE(board.meter().works());
  board.add_rail("cores", MockBoard::steady(0.5, 2.5));
  board.add_rail("board", MockBoard::steady(4, 3));
  board.sysfs.write("class/powercap/intel-rapl:1/energy_uj", {});
  EXPECT_EQ(board.meter().names(), Names{"board/power1"});
  EXPECT_TRUE(has_note(board.meter(), "may need root"));

  MockBoard laptop;
  laptop.add_rail("board", MockBoard::steady(4, 3));
  laptop.add_zone("intel-rapl:0", "package-0", MockBoard::steady(1, 2));
  laptop.stalls = 1;
  EXPECT_EQ(laptop.meter().names(), Names{"package-0"});
}

TEST(SurveyEnergy, ANoisyRailIsNotTakenForTheLoad) {
  MockBoard board;
  std::mt19937 random(1);
  board.add_rail("radio", {[&](bool) { return 0.27 + 0.06 * static_cast<double>(random() % 100) / 100; }});
  for (int trial = 0; trial < 30; ++trial) EXPECT_FALSE(board.meter().works()) << trial;
}

TEST(SurveyEnergy, APowerSensorsPeriodIsFoundFromItsChanges) {
  MockBoard board;
  board.add_rail("board", MockBoard::steady(2, 4, 0.37));
  EXPECT_NEAR(board.meter().window(), 3.7, 0.2);
  board.add_rail("board", MockBoard::steady(2, 4, 1.1));
  EXPECT_FALSE(board.meter().works());
  EXPECT_TRUE(has_note(board.meter(), "too slow"));
}

TEST(SurveyEnergy, DramCountsOnlyIfItMoves) {
  MockBoard board;
  board.add_zone("intel-rapl:0", "package-0", MockBoard::steady(20, 10));
  for (const double dram : {0, 2}) {
    board.add_zone("intel-rapl:0:0", "package-0/dram", MockBoard::steady(dram, dram));
    EnergyMeter meter = board.meter();
    EXPECT_EQ(meter.names().size(), dram > 0 ? 2U : 1U);
    EXPECT_NEAR(meter.measure_idle().value_or(0), 20 + dram, 1e-6);
    EXPECT_NEAR(meter.joules([] {}).value_or(0), (10 + dram) * MockBoard::seconds_per_run, 1e-9);
  }
}

TEST(SurveyEnergy, WithoutAWorkingCounterThereIsAReasonAndNoEstimate) {
  const MockFolder sysfs;
  const auto expect_note = [&](const char* words) {
    const auto work = [] { pause_for(0.001); };
    EnergyMeter meter(sysfs.path(), work, {0.001, 0.02, 5});
    EXPECT_TRUE(has_note(meter, words)) << words;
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
