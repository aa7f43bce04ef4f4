#include "input/video.hpp"

#include <utility>

#include <tilefold/model.hpp>

#include "error.hpp"
#include "input/frame_array.hpp"
#include "input/y4m.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

/// Without its end. Nothing if the stream ends first.
std::optional<std::string> read_y4m_line(Stream& stream) {
  constexpr std::size_t longest = 4096;
  std::string line;
  for (std::string letter; (letter = stream.read(1)) != "\n"; line += letter) {
    if (letter.empty()) return {};
    if (line.size() == longest) fail("a line of its Y4M headers has no end");
  }
  return line;
}

VideoFormat read_y4m_header(Stream& stream) {
  const auto line = read_y4m_line(stream);
  if (!line) fail("its Y4M header is cut short");
  return parse_y4m_header(*line);
}

std::size_t bytes_of_frame(const VideoFormat& format) {
  check_picture_size(format.width, format.height);
  return unwrap(frame_bytes(format.pixels, format.width, format.height));
}

/// To bytes of grey or RGB, at the frame's own size.
FrameConverter colour_converter(const VideoFormat& format) {
  const bool is_grey = format.pixels == PixelFormat::grey;
  FrameOptions options{.layout = FrameLayout::channels_last};
  if (is_grey && !format.full_range) {  // levels go from 16 to 235
    options.scale = 255.0 / 219;
    options.mean.fill(16 * 255.0 / 219);
  }
  const Shape shape{1, format.height, format.width, is_grey ? 1 : 3};
  return unwrap(FrameConverter::create({"frame", DataType::uint8, shape}, options, {.threads = 1}));
}

}  // namespace

Video::Video(Stream stream, std::string path, const std::optional<VideoFormat>& raw)
    : stream_(std::move(stream)),
      path_(std::move(path)),
      is_raw_(raw.has_value()),
      format_(raw ? *raw : read_y4m_header(stream_)),
      frame_bytes_(bytes_of_frame(format_)) {
  // A limit on frames may stop the reading before the end gives a wrong format away.
  if (const std::uintmax_t rest = stream_.size().value_or(0) % frame_bytes_; is_raw_ && rest > 0)
    refuse_remainder(rest);
}

void Video::refuse_remainder(std::uintmax_t bytes) const {
  fail(formatted(
      "its last frame is cut short, at %ju of %zu bytes: are --frame-size and --pixel-format right?", bytes,
      frame_bytes_));
}

std::optional<std::string> Video::next_raw_frame() {
  std::string bytes = stream_.read(frame_bytes_);
  if (bytes.empty()) return {};
  if (bytes.size() < frame_bytes_) refuse_remainder(bytes.size());
  return bytes;
}

std::optional<std::string> Video::next_y4m_frame() {
  constexpr std::string_view mark = "FRAME";
  const std::string_view start = stream_.peek(mark.size());
  if (start.empty()) return {};
  if (!mark.starts_with(start))
    fail(formatted("it is damaged: no Y4M frame starts after the first %zu", frames_read_));
  if (read_y4m_line(stream_)) {
    if (std::string bytes = stream_.read(frame_bytes_); bytes.size() == frame_bytes_) return bytes;
  }
  // Unlike raw frames, those before it are known to be sound.
  warn("the last frame of " + quote(path_) + " is cut short, and is left out");
  return {};
}

std::optional<Picture> Video::next() {
  const auto bytes = is_raw_ ? next_raw_frame() : next_y4m_frame();
  if (!bytes) return {};
  ++frames_read_;
  // Only a whole frame shows that the size is real, and worth the memory.
  if (!converter_) converter_ = colour_converter(format_);
  unwrap(converter_->convert({.format = format_.pixels,
                              .width = format_.width,
                              .height = format_.height,
                              .data = {reinterpret_cast<const std::uint8_t*>(bytes->data()), bytes->size()},
                              .full_range = format_.full_range}));
  return FrameArray(converter_->tensor(), FrameLayout::channels_last).picture(0);
}

}  // namespace tilefold::cli
