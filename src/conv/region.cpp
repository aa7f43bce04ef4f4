#include "conv/region.hpp"

#include <bit>
#include <cstring>

namespace tilefold {

Range first_marked_run(const std::uint8_t* marks, Range pixels) {
  for (std::uint64_t word = 0; pixels.size() >= Index{sizeof word}; pixels.begin += sizeof word) {
    std::memcpy(&word, marks + pixels.begin, sizeof word);
    if (word == 0) continue;
    // A branch for each byte would be mispredicted.
    pixels.begin +=
        (std::endian::native == std::endian::little ? std::countr_zero(word) : std::countl_zero(word)) / 8;
    break;
  }
  while (pixels.size() > 0 && marks[pixels.begin] == 0) ++pixels.begin;
  const void* gap = std::memchr(marks + pixels.begin, 0, static_cast<std::size_t>(pixels.size()));
  return {pixels.begin, gap != nullptr ? static_cast<const std::uint8_t*>(gap) - marks : pixels.end};
}

}  // namespace tilefold
