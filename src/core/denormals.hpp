#pragma once

#include <cstdint>

namespace tilefold {

/// Treats denormal floats as zero on this thread while it lives: some CPUs take a hundred cycles over each.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  std::uintptr_t callers_mode_;
  bool caller_keeps_;
};

/// Suspends flushing until the innermost `FlushDenormals` ends, for work whose results would be lost. Guards
/// and parallel tasks that start meanwhile keep denormals too.
void keep_denormals();
bool denormals_are_kept();

}  // namespace tilefold
