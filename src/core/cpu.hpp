// What the processor offers, as the operating system reports it.
#pragma once

#include <span>
#include <string>

#include <tilefold/types.hpp>

namespace tilefold {

struct Cache {
  Index bytes = 0;
  Index ways = 0;

  [[nodiscard]] Index way_bytes() const { return bytes / ways; }
};

struct Cpu {
  std::string name;
  int cores = 1;    ///< those that the process may use
  int threads = 1;  ///< how many of them are worth using
  // The defaults suit a small board, which is where sizes go unreported.
  Cache l1{32 << 10, 4};
  Cache l2{256 << 10, 8};
  Cache l3{1 << 20, 16};
};

/// Describes the `allowed` cores, of which there is at least one, from the /sys and /proc under `root`.
Cpu detect_cpu(std::span<const int> allowed, const std::string& root = {});

/// Detected once.
const Cpu& host_cpu();

}  // namespace tilefold
