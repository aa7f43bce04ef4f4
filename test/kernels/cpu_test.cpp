// Detection, on made-up copies of /sys and /proc.
#include "core/cpu.hpp"

#include <filesystem>

#include "core/platform.hpp"
#include "kernels/cases.hpp"

namespace tilefold::test {
namespace {

class Detection : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_.path(name)).parent_path());
    write_file(root_.path(name), text + "\n");
  }

  void write_cores(std::initializer_list<int> cores, const std::string& name, const std::string& text) const {
    for (const int core : cores) write(concat("sys/devices/system/cpu/cpu", core, "/", name), text);
  }

  void write_l2(std::initializer_list<int> cores, const std::string& size) const {
    write_cores(cores, "cache/index0/level", "2");
    write_cores(cores, "cache/index0/size", size);
  }

  [[nodiscard]] Cpu detect(const std::vector<int>& allowed = {0, 1, 2, 3}) const {
    return detect_cpu(allowed, root_.path());
  }

 private:
  TemporaryFolder root_;
};

TEST_F(Detection, AssumesASmallBoardWhereNothingIsReported) {
  write_cores({0}, "cache/index0/level", "1");
  const Cpu cpu = detect();
  EXPECT_EQ(cpu.name, "");
  EXPECT_EQ(cpu.threads, 4);
  EXPECT_EQ(cpu.l1.way_bytes(), 8 << 10);
  EXPECT_EQ(cpu.l2.bytes, 256 << 10);
}

TEST_F(Detection, LeavesOutLittleCoresThatWouldHoldTheBigOnesBack) {
  write_cores({0, 1}, "cpu_capacity", "414");
  write_cores({2, 3}, "cpu_capacity", "1024");
  EXPECT_EQ(detect().cores, 4);
  EXPECT_EQ(detect().threads, 2);
  EXPECT_EQ(detect({0, 1}).threads, 2);
  EXPECT_EQ(detect({0, 1, 2}).threads, 3);
}

TEST_F(Detection, JudgesByClockWhereThereIsNoCapacity) {
  write_cores({0, 1}, "cpufreq/cpuinfo_max_freq", "2400000");
  write_cores({2, 3}, "cpufreq/cpuinfo_max_freq", "1800000");
  EXPECT_EQ(detect().threads, 4);
  write_cores({2, 3}, "cpufreq/cpuinfo_max_freq", "1000000");
  EXPECT_EQ(detect().threads, 2);
}

TEST_F(Detection, TakesTheCachesOfTheFastestAllowedCore) {
  write_cores({0, 1}, "cpu_capacity", "414");
  write_cores({2, 3}, "cpu_capacity", "1024");
  write_l2({0, 1}, "128K");
  write_l2({2, 3}, "2M");
  EXPECT_EQ(detect().l2.bytes, 2 << 20);
  EXPECT_EQ(detect().l3.bytes, 2 << 20);
  EXPECT_EQ(detect({1}).l2.bytes, 128 << 10);
}

TEST_F(Detection, KeepsWithinAContainersQuota) {
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(detect().threads, 4);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(detect().threads, 1);
  write("sys/fs/cgroup/cpu.max", "max 100000");
  EXPECT_EQ(detect().threads, 4);
  write("sys/fs/cgroup/cpu.max", "250000 100000");
  EXPECT_EQ(detect().threads, 3);
}

TEST_F(Detection, KeepsWithinTheQuotasOfItsOwnCgroupAndThoseAbove) {
  write("proc/self/cgroup", "0::/camera.slice/detect.service");
  write("sys/fs/cgroup/other.slice/cpu.max", "100000 100000");
  EXPECT_EQ(detect().threads, 4);
  write("sys/fs/cgroup/camera.slice/detect.service/cpu.max", "300000 100000");
  EXPECT_EQ(detect().threads, 3);
  write("sys/fs/cgroup/camera.slice/cpu.max", "200000 100000");
  EXPECT_EQ(detect().threads, 2);

  write("proc/self/cgroup", "7:cpuset:/other\n4:cpuacct,cpu:/jobs/a:b\n0::/");
  for (const char* folder : {"other", "jobs"})
    write(concat("sys/fs/cgroup/cpu/", folder, "/cpu.cfs_period_us"), "1000");
  write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "1000");
  write("sys/fs/cgroup/cpu/jobs/cpu.cfs_quota_us", "3000");
  EXPECT_EQ(detect().threads, 3);
}

TEST_F(Detection, FindsTheNameUnderEachArchitecturesKey) {
  for (const char* key : {"model name\t", "uarch\t\t", "cpu\t\t"}) {
    write("proc/cpuinfo", concat("processor\t: 0\n", key, ": Some core\nrevision\t: 2"));
    EXPECT_EQ(detect().name, "Some core") << key;
  }
}

}  // namespace
}  // namespace tilefold::test
