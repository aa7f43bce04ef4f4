// How work is divided among threads. It is cut into one *share* for each worker, so that a worker meets the
// same rows in layer after layer, and finds them in its cache. A long share is cut into *pieces*. Its worker
// claims those from the front, and workers that have finished their own claim them from the back. A share
// that no thread has started is done by the caller.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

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

struct Piece {
  int share = 0;
  int number = 0;  ///< within the share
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
  /// How many pieces each share of that work is worth cutting into.
  [[nodiscard]] int pieces_worth_cutting(double cycles) const;

  /// Calls `task(worker)` once for each worker below `used`, with denormals flushed. Tasks must not throw,
  /// nor wait for each other.
  void run(int used, FunctionRef<void(int worker)> task) const;

  /// The same for each piece of `used` shares.
  void run(int used, int pieces, FunctionRef<void(Piece, int worker)> task) const;

  /// Calls the task on ranges that together make 0..items. A worker may get several.
  void parallel_for(Index items, double cycles_per_item, FunctionRef<void(Range, int worker)> task) const;

 private:
  friend class Claims;

  /// The pieces of a share that are left: the first in the low half, and their end in the high half. There
  /// are none until its worker has started.
  struct alignas(cache_line) Unclaimed {
    std::atomic<std::uint32_t> pieces = 0;
  };

  Workers(std::byte* scratch, std::size_t bytes) : scratch_bytes_(bytes), first_scratch_(scratch) {}

  Threads threads_;
  std::size_t scratch_bytes_;
  Buffer scratch_;
  std::byte* first_scratch_;
  mutable std::vector<Unclaimed> unclaimed_;  ///< for each worker, if there are several
};

/// One worker's claims within `Workers::run`, for a task that carries state from one piece to the next. It
/// starts out with the first piece of its own share.
class Claims {
 public:
  Claims(const Workers& workers, int worker, int used, int pieces);
  ~Claims();
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;

  /// Claims the next piece of its own share, unless another worker has.
  bool next();
  /// Claims the last piece of another share that has at least so many left.
  std::optional<Piece> steal(int least_left = 1);

 private:
  Workers::Unclaimed* shares_;  ///< null if shares are not cut
  int worker_;
  int used_;
};

}  // namespace tilefold
