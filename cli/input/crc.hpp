#pragma once

#include <cstdint>
#include <string_view>

namespace tilefold::cli {

/// PNG's checksum, of less than 2 GiB.
std::uint32_t crc32(std::string_view bytes);

}  // namespace tilefold::cli
