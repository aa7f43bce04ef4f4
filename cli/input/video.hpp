#pragma once

#include <optional>
#include <string>

#include <tilefold/frame.hpp>

#include "arguments.hpp"
#include "input/picture.hpp"
#include "input/stream.hpp"

namespace tilefold::cli {

/// Raw or Y4M frames, read one at a time.
class Video {
 public:
  /// Without a `raw` format, the stream starts with a Y4M header. `path` is for warnings.
  Video(Stream stream, std::string path, const std::optional<VideoFormat>& raw);

  /// Nothing at the end.
  std::optional<Picture> next();

 private:
  std::optional<std::string> next_raw_frame();
  std::optional<std::string> next_y4m_frame();
  [[noreturn]] void refuse_remainder(std::uintmax_t bytes) const;

  Stream stream_;
  std::string path_;
  bool is_raw_;
  VideoFormat format_;
  std::size_t frame_bytes_;
  std::optional<FrameConverter> converter_;
  std::size_t frames_read_ = 0;
};

}  // namespace tilefold::cli
