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

  std::shared_ptr<const std::uint16_t> samples;
  Index origin = 0;  ///< Rotation and mirroring only change this and the strides.
  Index y_stride = 0;
  Index x_stride = 0;

  /// From 0 to 255, with a fraction in a 16-bit picture.
  [[nodiscard]] double at(Index y, Index x, Index channel) const {
    return samples.get()[origin + y * y_stride + x * x_stride + channel] / 257.0;
  }
};

/// Fails for one that has too many pixels.
void check_picture_size(std::int64_t width, std::int64_t height);

bool is_picture(std::string_view content);
Picture decode_picture(std::string_view content);

}  // namespace tilefold::cli
