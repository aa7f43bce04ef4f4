#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace tilefold {

inline constexpr std::size_t cache_line = 64;

class MemoryAccount;

/// Uninitialised memory that starts on a cache line, charged to the thread's `MemoryAccount` if it has one.
/// Large buffers ask for huge pages.
class Buffer {
 public:
  Buffer() = default;
  /// Throws an `Error` that gives the size if the memory cannot be had.
  explicit Buffer(std::size_t bytes);

  [[nodiscard]] std::size_t size() const { return memory_ ? memory_.get_deleter().bytes : 0; }

  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  struct Release {
    std::size_t bytes;
    std::shared_ptr<MemoryAccount> account;
    void operator()(void* memory) const;
  };

  std::unique_ptr<void, Release> memory_{nullptr, Release{}};
};

}  // namespace tilefold
