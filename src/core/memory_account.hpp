// The cap on a model's memory, which its plans and sessions share.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace tilefold {

/// Counts the bytes of live buffers against a limit. Thread-safe.
class MemoryAccount {
 public:
  /// A limit of 0, or one above the machine's memory, is the machine's memory.
  explicit MemoryAccount(std::size_t limit);

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t used() const { return used_; }
  /// How often `take` has thrown. It tells a failure that freeing memory might cure from any other.
  [[nodiscard]] std::size_t refusals() const { return refusals_; }

  /// Throws an `Error`, and takes nothing, if that would pass the limit.
  void take(std::size_t bytes);
  void give_back(std::size_t bytes) { used_ -= bytes; }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
  std::atomic<std::size_t> refusals_ = 0;
};

/// While it lives, the buffers that this thread makes are charged to the account, which it borrows.
class ChargeTo {
 public:
  explicit ChargeTo(const std::shared_ptr<MemoryAccount>& account);
  ~ChargeTo();
  ChargeTo(const ChargeTo&) = delete;
  ChargeTo& operator=(const ChargeTo&) = delete;

  /// Null outside any scope.
  static std::shared_ptr<MemoryAccount> current();

 private:
  const std::shared_ptr<MemoryAccount>* outer_;
};

/// The limit of this thread's account, or else the machine's memory.
std::size_t memory_limit();

/// Throws an `Error` unless a table of `count` elements of `size` bytes would fit within that limit. It comes
/// before making one that is not a `Buffer`, where a file's numbers decide the size.
void require_room(std::ptrdiff_t count, std::size_t size);

}  // namespace tilefold
