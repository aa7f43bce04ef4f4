#pragma once

#include <chrono>
#include <ctime>

namespace tilefold::cli {

class Stopwatch {
 public:
  [[nodiscard]] double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// The CPU time of all the process's threads, which does not run on while other programs have the cores.
class CpuStopwatch {
 public:
  [[nodiscard]] double ms() const {
    return 1000 * static_cast<double>(std::clock() - start_) / CLOCKS_PER_SEC;
  }

 private:
  std::clock_t start_ = std::clock();
};

}  // namespace tilefold::cli
