#pragma once

#include <cstdint>
#include <string_view>

namespace tilefold {

/// FNV-1a, which may go on from an earlier hash. Packed files hold its results, so it cannot change.
constexpr std::uint64_t hash_of(std::string_view text, std::uint64_t hash = 0xcbf2'9ce4'8422'2325) {
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100'0000'01b3;
  return hash;
}

}  // namespace tilefold
