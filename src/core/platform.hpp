// All that the library asks of the operating system. Each call has a portable fallback.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilefold {

/// A file's bytes, which `owner` keeps alive.
struct FileContents {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

/// Maps the file where it can, and reads it otherwise. Throws an `Error` that names it.
FileContents read_file(const std::string& path);

/// Takes bytes of a mapped file out of the process's resident memory, until they are next read. Does nothing
/// to other bytes.
void evict(const FileContents& part);

/// Replaces the file whole or not at all. Throws an `Error` that names it.
void write_file(const std::string& path, std::string_view contents);

/// Bytes of RAM and swap; the largest size_t where unknown.
std::size_t physical_memory();

/// The numbers of the cores that the process may use; all of them where the system does not say.
std::vector<int> allowed_cores();

/// Whether the CPU has the feature that Linux's ABI numbers so; false on other systems.
bool hwcap(int bit, bool second_word = false);

void prefer_huge_pages(void* memory, std::size_t bytes);

}  // namespace tilefold
