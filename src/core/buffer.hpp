#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace tilefold {

inline constexpr std::size_t cache_line = 64;

/// Uninitialised memory that starts on a cache line. Large buffers ask for huge pages.
class Buffer {
 public:
  Buffer() = default;
  /// Throws an `Error` that gives the size if the memory cannot be had.
  explicit Buffer(std::size_t bytes);

  [[nodiscard]] std::size_t size() const { return size_; }

  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  struct Release {
    std::align_val_t alignment;
    void operator()(void* memory) const { ::operator delete(memory, alignment); }
  };

  std::unique_ptr<void, Release> memory_{nullptr, Release{}};
  std::size_t size_ = 0;
};

}  // namespace tilefold
