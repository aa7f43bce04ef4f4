// The cores, caches and memory that the survey has to work with.
#pragma once

#include <sched.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "core/cpu.hpp"

namespace tilefold::bench {

struct Cores {
  int usable = 1;  ///< the little ones too, but no more than a cgroup grants time for
  std::vector<int> fastest{};
};

/// Of the `allowed` ones, from the /sys and /proc under `root`.
Cores find_cores(std::span<const int> allowed, const std::string& root = {});

/// Keeps the calling thread on these cores while it lives, or does nothing if there are none. Threads that
/// have already started are not affected.
class Pin {
 public:
  explicit Pin(std::span<const int> cores);
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();

 private:
  cpu_set_t before_{};
  bool holds_ = false;
};

/// The bytes of whole caches.
struct Caches {
  Index l1 = 0;
  Index l2 = 0;
  Index l3 = 0;                           ///< 0 unless the system reports its size
  std::vector<std::string> unreported{};  ///< such as "L2"
};

/// What `sysfs` reports for the core. Where it has no size for L1 or L2, the one in `assumed` stands.
Caches find_caches(const std::string& sysfs, int core, const Cpu& assumed);

/// Three quarters of what is free, within the limits of the process and its cgroups. The rest is for what
/// no model's account counts, and for other programs.
std::size_t memory_budget(const std::string& root = {});

}  // namespace tilefold::bench
