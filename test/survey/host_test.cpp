#include "survey/host.hpp"

#include <gtest/gtest.h>

#include "mock_folder.hpp"

namespace tilefold::bench {
namespace {

TEST(SurveyHost, LittleCoresAreUsableButNotTheFastest) {
  const MockFolder root;
  const std::vector<int> allowed{0, 1, 2, 3};
  for (const int core : allowed)
    root.write("sys/devices/system/cpu/cpu" + std::to_string(core),
               {{"cpu_capacity", core < 2 ? "300" : "1024"}});
  EXPECT_EQ(find_cores(allowed, root.path()).usable, 4);
  EXPECT_EQ(find_cores(allowed, root.path()).fastest, (std::vector{2, 3}));
  root.write("sys/fs/cgroup", {{"cpu.max", "300000 100000"}});
  EXPECT_EQ(find_cores(allowed, root.path()).usable, 3);
}

TEST(SurveyHost, OnlyAReportedL3Exists) {
  const MockFolder sysfs;
  Cpu guess;
  guess.whole_l2_bytes = 1 << 20;  // of which a core's share is 256 KiB
  const auto describe = [&] {
    const Caches caches = find_caches(sysfs.path(), 2, guess);
    std::string text = std::to_string(caches.l1 >> 10) + ' ' + std::to_string(caches.l2 >> 10) + ' ' +
                       std::to_string(caches.l3 >> 10);
    for (const std::string& level : caches.unreported) text += ' ' + level;
    return text;
  };
  const std::string cache = "devices/system/cpu/cpu2/cache/index";
  EXPECT_EQ(describe(), "32 1024 0 L1 L2");
  sysfs.write(cache + '0', {{"level", "1"}, {"type", "Data"}, {"size", "64K"}});
  sysfs.write(cache + '1', {{"level", "1"}, {"type", "Instruction"}, {"size", "48K"}});
  sysfs.write(cache + '2', {{"level", "2"}, {"type", "Unified"}, {"size", "2048K"}});
  EXPECT_EQ(describe(), "64 2048 0");
  sysfs.write(cache + '3', {{"level", "3"}, {"type", "Unified"}});
  EXPECT_EQ(describe(), "64 2048 0 L3");
  sysfs.write(cache + '3', {{"size", "4096K"}});
  EXPECT_EQ(describe(), "64 2048 4096");
}

TEST(SurveyHost, TheMemoryBudgetLeavesRoomWithinEveryCgroup) {
  const MockFolder root;
  root.write("proc", {{"meminfo", "MemTotal: 9000 kB\nMemAvailable:    4000 kB"}});
  EXPECT_EQ(memory_budget(root.path()), 3000U * 1024);
  root.write("proc/self", {{"cgroup", "0::/outer/inner"}});
  root.write("sys/fs/cgroup/outer/inner", {{"memory.max", "max"}});
  root.write("sys/fs/cgroup/outer",
             {{"memory.max", "500000"}, {"memory.stat", "inactive_anon 7\nanon 100000"}});
  EXPECT_EQ(memory_budget(root.path()), 300000U);
  root.write("proc/self", {{"cgroup", "4:memory:/job\n0::/"}});
  root.write("sys/fs/cgroup/memory", {{"memory.limit_in_bytes", "8000"}});
  EXPECT_EQ(memory_budget(root.path()), 6000U);
}

}  // namespace
}  // namespace tilefold::bench
