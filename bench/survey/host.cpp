#include "survey/host.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "core/platform.hpp"
#include "output/text.hpp"
#include "survey/sysfs.hpp"

namespace tilefold::bench {
namespace {

/// From the file's line that starts with the key.
std::optional<double> number_after(const std::string& key, const std::string& path) {
  const std::string text = '\n' + read_text(path);
  const std::size_t at = text.find('\n' + key);
  if (at == std::string::npos) return std::nullopt;
  return std::strtod(&text[at + 1 + key.size()], nullptr);
}

/// Where a version of cgroups keeps the limit on memory, and the part in use that cannot be reclaimed.
struct MemoryController {
  const char* listed_as;
  const char* mount;
  const char* limit;
  const char* used;
};

constexpr MemoryController memory_controllers[] = {
    {"::", "/sys/fs/cgroup", "/memory.max", "anon "},
    {":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "total_rss "}};

/// A cgroup's limit binds those below it too.
double within_cgroups(double bytes, const std::string& root) {
  const std::string lines = read_text(root + "/proc/self/cgroup");
  for (const auto& [listed_as, mount, limit, used] : memory_controllers) {
    const std::size_t line = lines.find(listed_as);
    if (line == std::string::npos) continue;
    const std::size_t start = line + std::string_view(listed_as).size();
    for (std::string path = lines.substr(start, lines.find('\n', start) - start);;
         path.resize(path.rfind('/'))) {
      const std::string folder = root + mount + path;
      if (const std::optional<double> most = read_number(folder + limit))
        bytes = std::min(bytes, *most - number_after(used, folder + "/memory.stat").value_or(0));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return std::max(bytes, 0.0);
}

}  // namespace

Cores find_cores(std::span<const int> allowed, const std::string& root) {
  Cpu cpu;
  const int fastest = count_cores(allowed, root, cpu);
  Cores cores;
  for (const int core : allowed) {
    // Of two equal cores, the library names the first.
    if (count_cores(std::vector{core, fastest}, root, cpu) == core) cores.fastest.push_back(core);
  }
  // The library leaves out little cores. Given as many equal ones, it applies only the cgroup's quota.
  count_cores(std::vector(allowed.size(), fastest), root, cpu);
  cores.usable = cpu.threads;
  return cores;
}

Pin::Pin(std::span<const int> cores) {
  cpu_set_t wanted{};
  for (const int core : cores) CPU_SET(core, &wanted);
  holds_ = !cores.empty() && sched_getaffinity(0, sizeof before_, &before_) == 0 &&
           sched_setaffinity(0, sizeof wanted, &wanted) == 0;
}

Pin::~Pin() {
  if (holds_) sched_setaffinity(0, sizeof before_, &before_);
}

Caches find_caches(const std::string& sysfs, int core, const Cpu& assumed) {
  std::map<std::string, Index> listed;  // 0 for a level without a size
  for (const std::string& cache :
       entries_of(sysfs + "/devices/system/cpu/cpu" + std::to_string(core) + "/cache", "index")) {
    if (read_text(cache + "/type") == "Instruction") continue;
    const auto kib = static_cast<Index>(number_after("", cache + "/size").value_or(0));
    listed['L' + read_text(cache + "/level")] = kib << 10;
  }
  Caches caches;
  const auto size_of_level = [&](const std::string& level, Index otherwise) {
    if (listed[level] > 0) return listed[level];
    caches.unreported.push_back(level);
    return otherwise;
  };
  caches.l1 = size_of_level("L1", assumed.l1.bytes);
  caches.l2 = size_of_level("L2", assumed.whole_l2_bytes);
  if (listed.contains("L3")) caches.l3 = size_of_level("L3", 0);
  return caches;
}

std::size_t memory_budget(const std::string& root) {
  auto bytes = static_cast<double>(data_limit());
  if (const auto kib = number_after("MemAvailable:", root + "/proc/meminfo"))
    bytes = std::min(bytes, 1024 * *kib);
  return static_cast<std::size_t>(0.75 * within_cgroups(bytes, root));
}

}  // namespace tilefold::bench
