#pragma once

#include <cstddef>
#include <memory>

#include "core/arithmetic.hpp"
#include "core/buffer.hpp"
#include "core/function_ref.hpp"

namespace tilefold {

struct Options;
class ThreadPool;

/// The number of threads that `Options::threads` asks for. Throws if it is out of range.
int resolve_threads(int requested);

/// How many threads to use, and whose.
struct Threads {
  Threads(int threads = 1);
  explicit Threads(const Options& options);

  int count;
  std::shared_ptr<ThreadPool> pool;  ///< null for OpenMP's, or for the caller's alone
};

/// The threads of one session, and the scratch memory of each.
class Workers {
 public:
  explicit Workers(Threads threads = {}, std::size_t scratch_bytes = 0);

  [[nodiscard]] int count() const { return threads_.count; }
  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_bytes_; }

  template <class T = float>
  [[nodiscard]] T* scratch(int worker) const {
    return reinterpret_cast<T*>(first_scratch_ + static_cast<std::size_t>(worker) * scratch_bytes_);
  }

  /// One worker, with its scratch, for a task to hand on. It allocates nothing.
  [[nodiscard]] Workers alone(int worker) const { return {scratch<std::byte>(worker), scratch_bytes_}; }

  /// How many workers are worth waking for work that would take one of them about `cycles`.
  [[nodiscard]] int worth_using(double cycles) const;

  /// Calls `task(worker)` once for each worker below `used`, with denormals flushed. Tasks must not throw,
  /// nor wait for each other.
  void run(int used, FunctionRef<void(int worker)> task) const;

  /// Gives each worker that is worth waking one contiguous share of 0..items.
  void parallel_for(Index items, double cycles_per_item, FunctionRef<void(Range, int worker)> task) const;

 private:
  Workers(std::byte* scratch, std::size_t bytes) : scratch_bytes_(bytes), first_scratch_(scratch) {}

  Threads threads_;
  std::size_t scratch_bytes_;
  Buffer scratch_;
  std::byte* first_scratch_;
};

}  // namespace tilefold
