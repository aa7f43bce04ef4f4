// Decoding PNG and JPEG.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <tilefold/types.hpp>

namespace tilefold::cli {

/// A picture the right way up, without its alpha channel.
struct Picture {
  Index height = 0;
  Index width = 0;
  Index channels = 0;  ///< 1 or 3
  /// [height][width][channels], where 65,535 is white.
  std::shared_ptr<const std::uint16_t> samples;
};

/// Fails for one that has too many pixels.
void check_picture_size(std::int64_t width, std::int64_t height);

bool is_picture(std::string_view content);
Picture decode_picture(std::string_view content);

}  // namespace tilefold::cli
