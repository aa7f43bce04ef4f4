// Detection, on made-up copies of /sys and /proc.
#include "core/cpu.hpp"

#include <filesystem>

#include "core/known_cores.hpp"
#include "core/platform.hpp"
#include "kernels/cases.hpp"
#include "microkernels/features.hpp"

namespace tilefold::test {
namespace {

constexpr Index kib = 1 << 10;

/// The sizes of L1, a core's share of L2, the whole L2 and the last level, in KiB.
std::string sizes_of(const Cpu& cpu) {
  return concat(cpu.l1.bytes / kib, " ", cpu.l2.bytes / kib, " ", cpu.whole_l2_bytes / kib, " ",
                cpu.l3.bytes / kib);
}

/// An AArch64 kernel's /proc/cpuinfo.
std::string arm_cpuinfo(const std::vector<const char*>& parts, const char* implementer = "0x41") {
  std::string text;
  for (std::size_t core = 0; core < parts.size(); ++core) {
    text += concat("processor\t: ", core, "\nBogoMIPS\t: 108.00\nFeatures\t: fp asimd evtstrm crc32 cpuid\n",
                   "CPU implementer\t: ", implementer,
                   "\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: ", parts[core],
                   "\nCPU revision\t: 3\n\n");
  }
  return text;
}

std::string riscv_cpuinfo(const std::vector<std::string>& isas, const char* more_fields = "") {
  std::string text;
  for (std::size_t hart = 0; hart < isas.size(); ++hart) {
    text += concat("processor\t: ", hart, "\nhart\t\t: ", hart, "\nisa\t\t: ", isas[hart],
                   "\nmmu\t\t: sv39\n", more_fields, "\n");
  }
  return text;
}

constexpr const char* k1_isa =
    "rv64imafdcv_zicbom_zicboz_zicntr_zicond_zicsr_zifencei_zihintpause_zihpm_zfh_zfhmin_zca_zcd_zba_zbb_zbc_"
    "zbs_zkt_zve32f_zve32x_zve64d_zve64f_zve64x_zvfh_zvfhmin_zvkt_sscofpmf_sstc_svinval_svnapot_svpbmt";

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

  /// Numbers the folders as Linux does, with L1 for instructions as index1. An empty size is left out.
  void write_cache(std::initializer_list<int> cores, int level, const std::string& size,
                   const std::string& shared_by = {}) const {
    const std::string folder = concat("cache/index", level == 1 ? 0 : level, "/");
    write_cores(cores, folder + "level", concat(level));
    write_cores(cores, folder + "type", level == 1 ? "Data" : "Unified");
    if (!size.empty()) write_cores(cores, folder + "size", size);
    for (const int core : cores)
      write_cores({core}, folder + "shared_cpu_list", shared_by.empty() ? concat(core) : shared_by);
    if (level != 1) return;
    write_cores(cores, "cache/index1/level", "1");
    write_cores(cores, "cache/index1/type", "Instruction");
    write_cores(cores, "cache/index1/size", "48K");
  }

  void write_x86_host() const {
    write("proc/cpuinfo", "processor\t: 0\nvendor_id\t: AuthenticAMD\nmodel name\t: AMD EPYC");
    write_cache({0, 1}, 1, "48K");
    write_cache({0, 1}, 2, "1024K");
    write_cache({0, 1}, 3, "32768K", "0-1");
  }

  [[nodiscard]] Cpu detect_arm(const std::vector<int>& allowed = {0, 1, 2, 3}, std::uint32_t midr = 0) const {
    return detect_arm_cpu(allowed, root_.path(), midr);
  }

  [[nodiscard]] Cpu detect_riscv(const std::vector<int>& allowed) const {
    return detect_riscv_cpu(allowed, root_.path());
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
  EXPECT_EQ(cpu.l1.bytes, 32 << 10);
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

TEST_F(Detection, LeavesAnL2WholeForTheHyperThreadsOfOneCore) {
  write_cache({0, 1, 2, 3}, 1, "48K");
  for (const int core : {0, 1}) {
    write_cache({core, core + 2}, 2, "1280K", concat(core, ",", core + 2));
    write_cores({core, core + 2}, "topology/thread_siblings_list", concat(core, ",", core + 2));
  }
  write_cache({0, 1, 2, 3}, 3, "6144K", "0-3");
  EXPECT_EQ(sizes_of(detect()), "48 1280 1280 6144");
  EXPECT_EQ(sizes_of(detect({2, 3})), "48 1280 1280 6144");
}

TEST_F(Detection, DividesAnL2AmongTheAllowedPhysicalCores) {
  write_cache({0, 1, 10, 11}, 1, "32K");
  write_cache({0, 1, 10, 11}, 2, "3072K", "0-2,10-12");
  for (const int core : {0, 1, 2})
    write_cores({core, core + 10}, "topology/thread_siblings_list", concat(core, ",", core + 10));
  EXPECT_EQ(sizes_of(detect({0, 1, 2, 3, 10, 11, 12, 13})), "32 1024 3072 3072");
  EXPECT_EQ(sizes_of(detect({0, 10, 11})), "32 1536 3072 3072");
  EXPECT_EQ(sizes_of(detect({1, 3, 11})), "32 3072 3072 3072");
}

TEST_F(Detection, KnowsARaspberryPi3ThatReportsNoCaches) {
  write("proc/cpuinfo",
        arm_cpuinfo(std::vector<const char*>(4, "0xd03")) + "Model\t\t: Raspberry Pi 3 Model B Plus Rev 1.3");
  const Cpu cpu = detect_arm();
  EXPECT_EQ(cpu.name, "Cortex-A53");
  EXPECT_EQ(cpu.kind, CoreKind::cortex_a53);
  EXPECT_TRUE(cpu.mixed_kinds.empty());
  EXPECT_EQ(sizes_of(cpu), "32 128 512 512");
  EXPECT_EQ(sizes_of(detect_arm({2, 3})), "32 256 512 512");
}

TEST_F(Detection, DividesTheL2OfARaspberryPi4) {
  write("proc/cpuinfo", arm_cpuinfo(std::vector<const char*>(4, "0xd08")));
  write_cache({0, 1, 2, 3}, 1, "32K");
  write_cache({0, 1, 2, 3}, 2, "1024K", "0-3");
  EXPECT_EQ(detect_arm().name, "Cortex-A72");
  EXPECT_EQ(detect_arm().kind, CoreKind::out_of_order);
  EXPECT_EQ(sizes_of(detect_arm()), "32 256 1024 1024");
  EXPECT_EQ(sizes_of(detect_arm({3})), "32 1024 1024 1024");
}

TEST_F(Detection, PrefersEachSizeThatARaspberryPi5Reports) {
  write("proc/cpuinfo", arm_cpuinfo(std::vector<const char*>(4, "0xd0b")));
  EXPECT_EQ(sizes_of(detect_arm()), "64 256 256 2048");
  write_cache({0, 1, 2, 3}, 1, "");
  write_cache({0, 1, 2, 3}, 2, "512K");
  write_cache({0, 1, 2, 3}, 3, "", "0-3");
  EXPECT_EQ(sizes_of(detect_arm({0, 1, 2, 3}, 0x414fd0b1)), "64 512 512 2048");
}

TEST_F(Detection, DoubtsTheSharersOfAnL2WithoutASize) {
  write("proc/cpuinfo", arm_cpuinfo(std::vector<const char*>(4, "0xd05")));
  write_cache({0, 1, 2, 3}, 1, "");
  write_cache({0, 1, 2, 3}, 2, "", "0-3");
  EXPECT_EQ(sizes_of(detect_arm()), "32 128 128 512");
  EXPECT_EQ(sizes_of(detect()), "32 256 256 1024");
  write_cache({0, 1, 2, 3}, 2, "256K", "0-3");
  EXPECT_EQ(sizes_of(detect_arm()), "32 64 256 512");
}

TEST_F(Detection, TellsTheCoresOfAnRk3588Apart) {
  write("proc/cpuinfo",
        arm_cpuinfo({"0xd05", "0xd05", "0xd05", "0xd05", "0xd0b", "0xd0b", "0xd0b", "0xd0b"}));
  write_cores({0, 1, 2, 3}, "cpu_capacity", "414");
  write_cores({4, 5, 6, 7}, "cpu_capacity", "1024");
  write_cache({0, 1, 2, 3}, 1, "32K");
  write_cache({0, 1, 2, 3}, 2, "128K");
  write_cache({4, 5, 6, 7}, 1, "64K");
  write_cache({4, 5, 6, 7}, 2, "512K");
  write_cache({0, 1, 2, 3, 4, 5, 6, 7}, 3, "3072K", "0-7");

  // The register is that of the little core on which detection happens to run.
  const Cpu all = detect_arm({0, 1, 2, 3, 4, 5, 6, 7}, 0x412fd050);
  EXPECT_EQ(all.name, "Cortex-A76");
  EXPECT_EQ(all.threads, 4);
  EXPECT_EQ(sizes_of(all), "64 512 512 3072");
  for (int core = -1; core <= 8; ++core)
    EXPECT_EQ(all.kind_of(core), core >= 0 && core < 4 ? CoreKind::cortex_a55 : CoreKind::out_of_order)
        << core;
  EXPECT_EQ(detect_arm({3, 6}).kind_of(3), CoreKind::cortex_a55);

  const Cpu little = detect_arm({1, 2});
  EXPECT_EQ(little.kind, CoreKind::cortex_a55);
  EXPECT_TRUE(little.mixed_kinds.empty());
  EXPECT_EQ(sizes_of(little), "32 128 128 3072");
}

TEST_F(Detection, CountsOnlyCoresOfOneTypeInAnAssumedCluster) {
  write("proc/cpuinfo", arm_cpuinfo({"0xd03", "0xd03", "0xd03", "0xd03", "0xd08", "0xd08"}));  // RK3399
  write_cores({0, 1, 2, 3}, "cpu_capacity", "381");
  write_cores({4, 5}, "cpu_capacity", "1024");
  EXPECT_EQ(sizes_of(detect_arm({0, 1, 2, 3, 4, 5})), "32 512 1024 1024");
}

TEST_F(Detection, FindsTheKindOfEachInOrderCore) {
  const auto kind = [&](const char* implementer, const char* part) {
    write("proc/cpuinfo", arm_cpuinfo({part}, implementer));
    return detect_arm({0}).kind;
  };
  EXPECT_EQ(kind("0x41", "0xd04"), CoreKind::cortex_a53);
  EXPECT_EQ(kind("0x51", "0x801"), CoreKind::cortex_a53);
  EXPECT_EQ(kind("0x51", "0x803"), CoreKind::cortex_a55);
  EXPECT_EQ(kind("0x51", "0x805"), CoreKind::cortex_a55);
  EXPECT_EQ(kind("0x51", "0x804"), CoreKind::out_of_order);
  EXPECT_EQ(kind("0x48", "0xd03"), CoreKind::out_of_order);  // the A53's number, from another maker
}

TEST_F(Detection, ReadsTheMidrsInSysWithoutCpuinfo) {
  write_cores({0}, "regs/identification/midr_el1", "0x00000000410fd083");
  write_cores({1}, "regs/identification/midr_el1", "0x00000000410fd034");
  write_l2({0}, "2M");
  const Cpu cpu = detect_arm({0, 1}, 0x410fd034);
  EXPECT_EQ(cpu.name, "Cortex-A72");
  EXPECT_EQ(cpu.l2.bytes, 2048 * kib);
  EXPECT_EQ(cpu.kind_of(1), CoreKind::cortex_a53);
}

TEST_F(Detection, ReadsAnArmv7KernelThatDescribesAllCoresOnce) {
  write("proc/cpuinfo",
        "processor\t: 0\nmodel name\t: ARMv7 Processor rev 5 (v7l)\n\nprocessor\t: 1\n\n"
        "CPU implementer\t: 0x41\nCPU architecture: 7\nCPU part\t: 0xc07");
  EXPECT_EQ(detect_arm({0, 1}).name, "Cortex-A7");
  EXPECT_EQ(sizes_of(detect_arm({0, 1})), "32 128 256 256");
}

TEST_F(Detection, IgnoresTheHostsFilesUnderAnEmulator) {
  write_x86_host();
  const Cpu cpu = detect_arm({0, 1}, 0x410fd034);
  EXPECT_EQ(cpu.name, "Cortex-A53");
  EXPECT_EQ(cpu.kind, CoreKind::cortex_a53);
  EXPECT_EQ(sizes_of(cpu), "32 128 512 512");

  const Cpu unknown = detect_arm({0, 1}, 0x000f0510);  // QEMU's "max"
  EXPECT_EQ(unknown.name, "");
  EXPECT_EQ(sizes_of(unknown), "32 256 256 1024");
}

TEST_F(Detection, IgnoresTheHostsSysUnderAnEmulatorThatMakesUpCpuinfo) {
  write_x86_host();
  write("sys/devices/system/cpu/modalias", "cpu:type:x86,ven0002fam001Amod0002:feature:,0000,0001");
  write("proc/cpuinfo", arm_cpuinfo({"0xd0b", "0xd0b"}));
  EXPECT_EQ(sizes_of(detect_arm({0, 1}, 0x414fd0b1)), "64 256 256 2048");
  write("proc/cpuinfo", riscv_cpuinfo({"rv64imafdc"}, "uarch\t\t: qemu\n"));
  EXPECT_EQ(sizes_of(detect_riscv({0})), "32 256 256 1024");
}

TEST_F(Detection, KnowsTheTwoClustersOfASpacemitK1) {
  const std::vector<int> all = {0, 1, 2, 3, 4, 5, 6, 7};
  const std::vector<std::string> isas(all.size(), k1_isa);
  for (const char* fields :
       {"uarch\t\t: spacemit,x60\n", "mvendorid\t: 0x710\nmarchid\t\t: 0x8000000058000001\n"}) {
    write("proc/cpuinfo", riscv_cpuinfo(isas, fields));
    EXPECT_EQ(detect_riscv(all).name, "spacemit,x60") << fields;
    EXPECT_EQ(sizes_of(detect_riscv(all)), "32 128 512 512") << fields;
  }
  write_cache({0, 1, 2, 3, 4, 5, 6, 7}, 1, "32K");
  write_cache({0, 1, 2, 3}, 2, "512K", "0-3");
  write_cache({4, 5, 6, 7}, 2, "512K", "4-7");
  EXPECT_EQ(sizes_of(detect_riscv(all)), "32 128 512 512");
  EXPECT_EQ(sizes_of(detect_riscv({2, 3, 4, 5})), "32 256 512 512");
}

TEST_F(Detection, KnowsAVariantOfARiscvCore) {
  write("proc/cpuinfo",
        riscv_cpuinfo(std::vector<std::string>(4, "rv64imafdc"), "uarch\t\t: sifive,u74-mc\n"));
  EXPECT_EQ(detect_riscv({0, 1, 2, 3}).name, "sifive,u74-mc");
  EXPECT_EQ(sizes_of(detect_riscv({0, 1, 2, 3})), "32 512 2048 2048");
}

std::string vectors_of(bool runs_vectors, std::uint64_t probed, const std::vector<std::string>& isas) {
  const CpuFeatures features = riscv_features(runs_vectors, probed, riscv_cpuinfo(isas));
  return concat(features.rvv ? "v" : "", features.rvv_zvfh ? " zvfh" : "");
}

TEST(RiscvFeatures, ComeFromARecentHwprobe) {
  EXPECT_EQ(vectors_of(true, 0x4800'0007, {}), "v zvfh");
  EXPECT_EQ(vectors_of(true, 0x8800'0007, {k1_isa}), "v");  // Zfh and Zvfhmin
  EXPECT_EQ(vectors_of(true, 0x5000'0007, {k1_isa}), "v");  // Zfhmin and Zvfh
  EXPECT_EQ(vectors_of(true, 0x0800'0003, {k1_isa}), "");   // Zfh without V
}

TEST(RiscvFeatures, ComeFromCpuinfoWhereHwprobeIsMissingOrOld) {
  for (const std::uint64_t probed : {0x00U, 0x03U, 0x7fU}) {  // none, Linux 6.4, Linux 6.7
    SCOPED_TRACE(probed);
    EXPECT_EQ(vectors_of(true, probed, {k1_isa, k1_isa}), "v zvfh");
    EXPECT_EQ(vectors_of(true, probed, {"rv64imafdcv_zfh_zvfh"}), "v zvfh");
    EXPECT_EQ(vectors_of(true, probed, {"rv64imafdcv_zfh_zvfhmin"}), "v");
    EXPECT_EQ(vectors_of(true, probed, {"rv64imafdcv_zfhmin_zvfh"}), "v");
    EXPECT_EQ(vectors_of(true, probed, {k1_isa, "rv64imafdcv_zfh", k1_isa}), "v");
    EXPECT_EQ(vectors_of(true, probed, {}), "v");
  }
}

TEST(RiscvFeatures, AreNoneWhereTheProcessCannotRunVectors) {
  EXPECT_EQ(vectors_of(false, 0x4800'0007, {k1_isa}), "");
  EXPECT_EQ(vectors_of(false, 0, {k1_isa}), "");
}

}  // namespace
}  // namespace tilefold::test
