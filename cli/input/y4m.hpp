// The header of YUV4MPEG2, the format of `ffmpeg -f yuv4mpegpipe`.
#pragma once

#include <string_view>

#include "arguments.hpp"

namespace tilefold::cli {

inline constexpr std::string_view y4m_magic = "YUV4MPEG2 ";

/// `line` is the file's first, without its end.
VideoFormat parse_y4m_header(std::string_view line);

}  // namespace tilefold::cli
