// What the processor offers, as the operating system reports it.
#pragma once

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
  int cores = 1;
  // The defaults suit a small board, which is where sizes go unreported.
  Cache l1{32 << 10, 4};
  Cache l2{256 << 10, 8};
  Cache l3{1 << 20, 16};
};

/// Detected once.
const Cpu& host_cpu();

}  // namespace tilefold
