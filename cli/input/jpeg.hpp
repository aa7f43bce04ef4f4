#pragma once

#include <string>
#include <string_view>

namespace tilefold::cli {

struct CheckedJpeg {
  std::string file;       ///< has all that the pixels need, and nothing between its segments
  std::string_view exif;  ///< within the original; empty if it has none
};

/// stb makes up whatever a JPEG lacks, and stumbles over padding. This refuses a file that lacks anything,
/// drops the padding, and adds the standard Huffman tables that a webcam's frames take for granted.
CheckedJpeg check_jpeg(std::string_view content);

}  // namespace tilefold::cli
