#include "core/cpu.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "core/error.hpp"
#include "core/platform.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace tilefold {
namespace {

/// Empty if the system has no such file.
std::string system_text(const std::string& path) {
  try {
    return std::string(read_file(path).text());
  } catch (const Error&) {
    return {};
  }
}

/// Reads "8", "32K" or "1M".
Index system_number(const std::string& path) {
  const std::string text = system_text(path);
  char* suffix = nullptr;
  const Index number = std::strtol(text.c_str(), &suffix, 10);
  if (*suffix == 'K') return number << 10;
  return *suffix == 'M' ? number << 20 : number;
}

void read_caches(Cpu& cpu) {
  for (int index = 0;; ++index) {
    const std::string folder = concat("/sys/devices/system/cpu/cpu0/cache/index", index, "/");
    const Index level = system_number(folder + "level");
    if (level < 1 || level > 3) return;
    if (system_text(folder + "type").starts_with("Instruction")) continue;
    Cache* const levels[] = {&cpu.l1, &cpu.l2, &cpu.l3};
    Cache& cache = *levels[level - 1];
    if (const Index bytes = system_number(folder + "size"); bytes > 0) cache.bytes = bytes;
    if (const Index ways = system_number(folder + "ways_of_associativity"); ways > 0) cache.ways = ways;
  }
}

std::string read_name() {
  const std::string text = system_text("/proc/cpuinfo");
  const std::size_t colon = text.find(": ", text.find("model name"));
  if (colon == std::string::npos) return {};
  return text.substr(colon + 2, text.find('\n', colon) - colon - 2);
}

int count_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

const Cpu& host_cpu() {
  static const Cpu detected = [] {
    Cpu cpu{.name = read_name(), .cores = count_cores()};
    read_caches(cpu);
    return cpu;
  }();
  return detected;
}

}  // namespace tilefold
