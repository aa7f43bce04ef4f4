#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tilefold::cli {

/// The unsigned number in `size` bytes, 4 at most. It is 0 if they pass the end.
inline std::uint32_t read_number(std::string_view bytes, std::size_t offset, std::size_t size,
                                 std::endian order) {
  if (offset > bytes.size() || bytes.size() - offset < size) return 0;
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < size; ++i) {
    number = number << 8 |
             static_cast<unsigned char>(bytes[offset + (order == std::endian::big ? i : size - 1 - i)]);
  }
  return number;
}

}  // namespace tilefold::cli
