#include "core/cpu.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/build.hpp"
#include "core/error.hpp"
#include "core/known_cores.hpp"
#include "core/platform.hpp"
#include "core/system_cpu.hpp"
#include "core/system_files.hpp"

namespace tilefold {
namespace {

/// Reads "8", "32K" or "1M".
Index system_number(const std::string& path) {
  const std::string text = system_text(path);
  char* suffix = nullptr;
  const Index number = std::strtol(text.c_str(), &suffix, 10);
  if (*suffix == 'K') return number << 10;
  return *suffix == 'M' ? number << 20 : number;
}

/// Whether a list such as "0-3,8" has the core.
bool lists_core(const std::string& list, int core) {
  for (const char* next = list.c_str();;) {
    char* end = nullptr;
    const long first = std::strtol(next, &end, 10);
    if (end == next) return false;
    const long last = *end == '-' ? std::strtol(end + 1, &end, 10) : first;
    if (first <= core && core <= last) return true;
    if (*end != ',') return false;
    next = end + 1;
  }
}

/// The allowed cores in the list. The hardware threads of one core count once.
int physical_cores_in(const std::string& list, std::span<const int> allowed, const std::string& root) {
  int count = 0;
  std::string counted;
  for (const int core : allowed) {
    if (!lists_core(list, core) || lists_core(counted, core)) continue;
    ++count;
    const std::string siblings = system_text(core_folder(root, core) + "topology/thread_siblings_list");
    if (!siblings.empty()) counted.append(siblings).back() = ',';  // in place of the newline
  }
  return count;
}

struct Core {
  int number = 0;
  Index speed = 0;  ///< relative to the others; 0 if unknown
};

std::vector<Core> fastest_first(std::span<const int> allowed, const std::string& root) {
  std::vector<Core> cores;
  for (const int number : allowed) {
    const std::string folder = core_folder(root, number);
    const Index capacity = system_number(folder + "cpu_capacity");
    const Index speed = capacity > 0 ? capacity : system_number(folder + "cpufreq/cpuinfo_max_freq");
    cores.insert(std::ranges::upper_bound(cores, speed, std::ranges::greater{}, &Core::speed),
                 {number, speed});
  }
  return cores;
}

/// A small layer is not cut into pieces, and goes at the pace of the slowest thread. So little cores count
/// only if they pay even then.
int cores_worth_using(std::span<const Core> cores) {
  if (cores.back().speed <= 0) return static_cast<int>(cores.size());
  const auto pace = [&](std::size_t count) { return count * static_cast<double>(cores[count - 1].speed); };
  std::size_t best = 1;
  for (std::size_t count = 2; count <= cores.size(); ++count) {
    if (pace(count) > pace(best)) best = count;
  }
  return static_cast<int>(best);
}

/// The cores' worth of time that one cgroup grants, under either version; 0 if unlimited.
Index quota_of(const std::string& folder) {
  std::string text = system_text(folder + "/cpu.max");
  if (text.empty())
    text = concat(system_text(folder + "/cpu.cfs_quota_us"), " ", system_text(folder + "/cpu.cfs_period_us"));
  char* rest = nullptr;
  const Index quota = std::strtol(text.c_str(), &rest, 10);
  const Index period = std::strtol(rest, nullptr, 10);
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

/// The process's path in the hierarchy that has the controller. Version 2's is listed with an empty name.
std::string_view own_cgroup(std::string_view lines, std::string_view controller) {
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));  // "number:name,name:path"
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const std::size_t names = line.find(':') + 1;
    const std::size_t path = line.find(':', names);
    if (path != std::string_view::npos && lists(concat(line.substr(names, path - names), ","), controller))
      return line.substr(path + 1);
  }
  return {};
}

/// A cgroup's quota also binds those below it. A container may see only the top of its path, at the root.
int within_quotas(int threads, const std::string& root) {
  const std::string cgroups = system_text(root + "/proc/self/cgroup");
  const std::string mount = root + "/sys/fs/cgroup/";
  const bool is_version_2 =
      cgroups.empty() ? !system_text(mount + "cpu.max").empty() : own_cgroup(cgroups, "cpu").empty();
  const char* controller = is_version_2 ? "" : "cpu";
  for (std::string_view path = own_cgroup(cgroups, controller);; path = path.substr(0, path.rfind('/'))) {
    const Index quota = quota_of(concat(mount, controller, path));
    if (quota > 0 && quota < threads) threads = static_cast<int>(quota);
    if (path.find('/') == std::string_view::npos) return threads;
  }
}

}  // namespace

int count_cores(std::span<const int> allowed, const std::string& root, Cpu& cpu) {
  const std::vector<Core> cores = fastest_first(allowed, root);
  cpu.cores = static_cast<int>(cores.size());
  cpu.threads = within_quotas(cores_worth_using(cores), root);
  return cores.front().number;
}

std::string read_cpu_name(const std::string& root) {
  const std::string text = system_text(root + "/proc/cpuinfo");
  for (const char* key : {"model name", "\nuarch", "\ncpu\t"}) {  // x86 and ARMv7, RISC-V, POWER
    const std::size_t colon = text.find(": ", text.find(key));
    if (colon != std::string::npos) return text.substr(colon + 2, text.find('\n', colon) - colon - 2);
  }
  return {};
}

int read_caches(std::span<const int> allowed, const std::string& root, int core, int assumed_sharers,
                Cpu& cpu) {
  int sharers = assumed_sharers;
  for (int index = 0;; ++index) {
    const std::string folder = concat(core_folder(root, core), "cache/index", index, "/");
    const Index level = system_number(folder + "level");
    if (level < 1 || level > 3) return sharers;
    if (system_text(folder + "type").starts_with("Instruction")) continue;
    Cache* const levels[] = {&cpu.l1, &cpu.l2, &cpu.l3};
    Cache& cache = *levels[level - 1];
    const Index bytes = system_number(folder + "size");
    if (bytes > 0) cache.bytes = bytes;
    if (level != 2) continue;
    // Where the firmware does not describe an L2, Linux gives no size, and guesses that all cores share it.
    if (const int listed = physical_cores_in(system_text(folder + "shared_cpu_list"), allowed, root);
        listed > 0)
      sharers = bytes > 0 ? listed : std::min(listed, assumed_sharers);
  }
}

void share_l2(int sharers, Cpu& cpu) {
  cpu.whole_l2_bytes = cpu.l2.bytes;
  cpu.l3.bytes = std::max(cpu.l3.bytes, cpu.l2.bytes);
  cpu.l2.bytes /= sharers;
}

Cpu detect_cpu(std::span<const int> allowed, const std::string& root) {
  Cpu cpu;
  cpu.name = read_cpu_name(root);
  const int fastest = count_cores(allowed, root, cpu);
  share_l2(read_caches(allowed, root, fastest, 1, cpu), cpu);
  return cpu;
}

const Cpu& host_cpu() {
#if defined(TILEFOLD_HAS_SYSTEM_CPU)
  static const Cpu detected = system_cpu();
#elif defined(__aarch64__) || defined(__arm__)
  static const Cpu detected = detect_arm_cpu(allowed_cores(), {}, arm_midr());
#elif defined(__riscv)
  static const Cpu detected = detect_riscv_cpu(allowed_cores(), {});
#else
  static const Cpu detected = detect_cpu(allowed_cores());
#endif
  return detected;
}

CoreKind current_core_kind() {
#if defined(__aarch64__) || defined(__arm__)
  const Cpu& cpu = host_cpu();
  return cpu.mixed_kinds.empty() ? cpu.kind : cpu.kind_of(current_core());
#else
  return CoreKind::out_of_order;
#endif
}

}  // namespace tilefold
