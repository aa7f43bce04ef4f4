// The cap on a model's memory, which its plans and sessions share.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

namespace tilefold {

/// Counts the bytes of live buffers against a limit. Thread-safe.
class MemoryAccount {
 public:
  /// A limit of 0, or one above `data_limit`, is that.
  explicit MemoryAccount(std::size_t limit);

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t used() const { return used_; }
  /// Whether the limit is below the machine's memory, so that plans have to mind it.
  [[nodiscard]] bool is_limited() const;

  /// Throws an `Error`, and takes nothing, if that would pass the limit.
  void take(std::size_t bytes);
  void give_back(std::size_t bytes) { used_ -= bytes; }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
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

/// Charges the account that the thread had when the container was made.
template <class T>
struct ChargingAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard names it

  ChargingAllocator() = default;
  ChargingAllocator(const ChargingAllocator&) = default;  // a container still uses the one that it moved from
  ChargingAllocator& operator=(const ChargingAllocator&) = default;
  template <class Other>
  ChargingAllocator(const ChargingAllocator<Other>& other) : account(other.account) {}

  T* allocate(std::size_t count) {
    if (account) account->take(count * sizeof(T));
    try {
      return std::allocator<T>().allocate(count);
    } catch (...) {
      if (account) account->give_back(count * sizeof(T));
      throw;
    }
  }
  void deallocate(T* elements, std::size_t count) {
    std::allocator<T>().deallocate(elements, count);
    if (account) account->give_back(count * sizeof(T));
  }
  friend bool operator==(const ChargingAllocator&, const ChargingAllocator&) = default;

  std::shared_ptr<MemoryAccount> account = ChargeTo::current();
};

/// For a table that grows with a tensor, and so must count against the limit as a `Buffer` does.
template <class T>
using ChargedVector = std::vector<T, ChargingAllocator<T>>;

/// The limit of this thread's account, or else the machine's memory.
std::size_t memory_limit();

/// Throws an `Error` unless a table of `count` elements of `size` bytes would fit within that limit. It comes
/// before making one that is not a `Buffer`, where a file's numbers decide the size.
void require_room(std::ptrdiff_t count, std::size_t size);

}  // namespace tilefold
