#pragma once

#include <memory>

#include <tilefold/export.h>
#include <tilefold/result.hpp>

namespace tilefold {

/// Threads that do a plan's parallel work. Derive from it to lend the application's own.
class TILEFOLD_API ThreadPool {
 public:
  /// Work in numbered parts. No part throws, allocates or waits for another.
  struct Task {
    void (*function)(void* context, int part) = nullptr;
    void* context = nullptr;

    void operator()(int part) const { function(context, part); }
  };

  /// A pool of `threads - 1` workers, which join whichever thread calls `run`, and sleep when idle. 0 is
  /// as for `Options::threads`. Any number of sessions may share it.
  static Result<std::shared_ptr<ThreadPool>> create(int threads = 0);

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  virtual ~ThreadPool() = default;

  /// How many parts can run at once. It stands in for an `Options::threads` of 0.
  [[nodiscard]] virtual int threads() const noexcept = 0;

  /// Calls `task(part)` once for each part below `parts`, in any order and on any threads, the caller's
  /// included, and returns when all have finished. Sessions that share the pool call this concurrently.
  virtual void run(int parts, Task task) noexcept = 0;
};

}  // namespace tilefold
