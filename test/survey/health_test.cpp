#include "survey/health.hpp"

#include <gtest/gtest.h>

#include "mock_folder.hpp"

namespace tilefold::bench {
namespace {

/// Five minutes in which the survey has 1.5 cores, and others 2% of one.
std::vector<Checkup> quiet_run() {
  std::vector<Checkup> checkups;
  for (int pass = 0; pass <= 20; ++pass) {
    const double seconds = 15.0 * pass;
    checkups.push_back({.seconds = 1000 + seconds,
                        .own_cpu_seconds = 1.5 * seconds,
                        .cores = {.busy = 5000 + 1.52 * seconds, .stolen = 70},
                        .sentinel_seconds = pass % 2 == 0 ? 1.0 : 1.04});
  }
  return checkups;
}

std::string diagnosis(const std::vector<Checkup>& checkups) {
  std::string text;
  for (const Warning& warning : diagnose(checkups)) text += warning.kind + ": " + warning.text;
  return text;
}

TEST(SurveyHealth, OneBadMomentIsNoWarning) {
  std::vector<Checkup> run = quiet_run();
  run[18].sentinel_seconds = 3;
  run[18].sentinel_cpu_share = 0.3;
  EXPECT_EQ(diagnosis(run), "");
}

TEST(SurveyHealth, OtherWorkIsNamed) {
  std::vector<Checkup> run = quiet_run();
  run.back().cores.busy += 144;
  EXPECT_EQ(diagnosis(run), "busy: The machine was busy: other programs took 50% of a core.");
  run = quiet_run();
  run.back().cores.stolen += 60;
  EXPECT_EQ(diagnosis(run), "busy: The machine was busy: the hypervisor took 20% of a core.");
  run = quiet_run();
  for (Checkup& checkup : run) checkup.sentinel_cpu_share = 0.5;
  EXPECT_EQ(diagnosis(run), "busy: The machine was busy: a working thread ran for only 50% of the time.");
}

TEST(SurveyHealth, ASentinelThatSlowsMeansThrottling) {
  std::vector<Checkup> run = quiet_run();
  for (std::size_t i = 3; i < run.size(); ++i) run[i].sentinel_seconds = 1.3;
  EXPECT_EQ(
      diagnosis(run),
      "throttled: The CPU seems to have been throttled: one kernel took 25% longer late in the run than "
      "early.");
}

TEST(SurveyHealth, OnlyTheAllowedCoresCount) {
  const int cores[] = {0, 10};
  const CoreTimes times = parse_core_times(
      "cpu  0 9 9 9 9 9 9 9 9 9\ncpu0 100 20 30 9999 888 4 6 50 0 0\ncpu1 7 7 7 7 7 7 7 7 0 0\n"
      "cpu10 40 0 0 9999 0 0 0 25 0 0\nintr 1 2 3\n",
      cores, 100);
  EXPECT_DOUBLE_EQ(times.busy, 2);
  EXPECT_DOUBLE_EQ(times.stolen, 0.75);
}

TEST(SurveyHealth, EachSignInSysfsIsNoticed) {
  struct Sign {
    const char* folder;
    const char* file;
    const char* before;
    const char* after;
    const char* words;
  };
  const char* firmware = "devices/platform/soc/soc:firmware";
  for (const Sign& sign : std::initializer_list<Sign>{
           {"devices/system/cpu/cpufreq/policy4", "scaling_max_freq", "1800000", "1200000",
            "limit of policy4"},
           {"devices/system/cpu/cpu3/thermal_throttle", "core_throttle_count", "17", "18", "thermal events"},
           {"class/thermal/thermal_zone0", "temp", "70000", "80000", "cpu-thermal reached"},
           {firmware, "get_throttled", "50000", "50005", "too low a voltage"},
           {firmware, "get_throttled", "10000", "90000", "lowered the clock"}}) {
    const MockFolder sysfs;
    sysfs.write("class/thermal/thermal_zone0", {{"type", "cpu-thermal"},
                                                {"temp", "60000"},
                                                {"trip_point_0_type", "active"},  // only starts a fan
                                                {"trip_point_0_temp", "50000"},
                                                {"trip_point_1_type", "passive"},
                                                {"trip_point_1_temp", "80000"}});
    sysfs.write(sign.folder, {{sign.file, sign.before}});
    std::vector<Checkup> run = quiet_run();
    for (Checkup& checkup : run) checkup.thermals = read_thermals(sysfs.path());
    EXPECT_EQ(diagnosis(run), "") << sign.words;
    sysfs.write(sign.folder, {{sign.file, sign.after}});
    run[7].thermals = read_thermals(sysfs.path());
    EXPECT_NE(diagnosis(run).find(sign.words), std::string::npos) << sign.words;
  }
}

}  // namespace
}  // namespace tilefold::bench
