#include "input/stream.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "error.hpp"
#include "input/files.hpp"
#include "input/system.hpp"

namespace tilefold::cli {

Stream::Stream(const std::string& path) {
  if (path == "-") {
    if (standard_input_is_device())
      fail("standard input is a terminal or a device, and not a pipe or a file");
    file_.reset(stdin, [](std::FILE*) {});
    return;
  }
  file_ = open_file(path);
  std::error_code error;
  if (const std::uintmax_t size = std::filesystem::file_size(as_path(path), error); !error) size_ = size;
}

std::string_view Stream::peek(std::size_t count) {
  // Memory grows with the bytes that come, and not with those that a header promises.
  constexpr std::size_t chunk = 1 << 20;
  while (ahead_.size() < count && std::feof(file_.get()) == 0) {
    const std::size_t had = ahead_.size();
    ahead_.resize(had + std::min(count - had, chunk));
    ahead_.resize(had + std::fread(&ahead_[had], 1, ahead_.size() - had, file_.get()));
    if (std::ferror(file_.get()) != 0) fail(std::strerror(errno));
  }
  return std::string_view(ahead_).substr(0, count);
}

std::string Stream::read(std::size_t count) {
  const std::size_t size = peek(count).size();
  std::string bytes = std::exchange(ahead_, ahead_.substr(size));
  bytes.resize(size);
  return bytes;
}

}  // namespace tilefold::cli
