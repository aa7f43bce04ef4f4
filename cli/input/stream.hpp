#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tilefold::cli {

/// A file or a pipe that is read once, in pieces. The path "-" is standard input.
class Stream {
 public:
  explicit Stream(const std::string& path);

  /// The next bytes, which stay in the stream. There are fewer only at its end.
  std::string_view peek(std::size_t count);
  /// The same, but takes them.
  std::string read(std::size_t count);
  /// Nothing for a pipe.
  [[nodiscard]] std::optional<std::uintmax_t> size() const { return size_; }

 private:
  std::shared_ptr<std::FILE> file_;
  std::optional<std::uintmax_t> size_;
  std::string ahead_;
};

}  // namespace tilefold::cli
