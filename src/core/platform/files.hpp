// What the file functions of all systems share.
#pragma once

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/error.hpp"
#include "core/platform.hpp"

namespace tilefold {

/// Fewer bytes are not worth a system call.
inline constexpr std::size_t least_to_evict = 1 << 15;

[[noreturn]] inline void fail_to(const char* action, const std::string& path, std::string_view reason) {
  fail(ErrorCode::file, "cannot ", action, " ", quote(path), ": ", reason);
}

[[noreturn]] inline void fail_to_map(const std::string& path, std::uint64_t length) {
  fail(ErrorCode::out_of_memory, "out of memory: ", length, " bytes of ", quote(path),
       " do not fit in the process's address space");
}

/// Copies at most `length` bytes of a file that cannot be mapped. `read(to, chunk)` reads up to `chunk` bytes
/// and returns their number, which is 0 at the end.
template <class Read>
FileContents read_chunks(const std::string& path, std::uint64_t length, std::size_t chunk, const Read& read) {
  constexpr auto longest_stream = static_cast<std::size_t>(std::min<long long>(max_size, 1LL << 31));
  auto bytes = std::make_shared<std::vector<std::byte>>();
  for (std::size_t count = chunk; count != 0 && bytes->size() < length;) {
    const std::size_t size = bytes->size();
    if (size + chunk >= longest_stream) fail_to("read", path, "the stream is too long");
    bytes->resize(size + chunk);
    count = read(bytes->data() + size, chunk);
    bytes->resize(static_cast<std::size_t>(std::min<std::uint64_t>(size + count, length)));
  }
  return {*bytes, bytes};
}

}  // namespace tilefold
