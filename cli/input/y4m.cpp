#include "input/y4m.hpp"

#include "error.hpp"
#include "output/text.hpp"
#include "values.hpp"

namespace tilefold::cli {
namespace {

PixelFormat y4m_pixels(std::string_view name) {
  if (name == "mono") return PixelFormat::grey;
  // These differ only in where the chroma samples lie, by less than a pixel.
  if (name == "420" || name == "420jpeg" || name == "420mpeg2" || name == "420paldv")
    return PixelFormat::i420;
  fail("its Y4M colour space is " + quote(name) +
       ", but only 8-bit 420 and mono are read: give ffmpeg -pix_fmt yuv420p");
}

Index y4m_side(std::string_view text) {
  try {
    return static_cast<Index>(parse_count(text, 1, largest_count));
  } catch (const std::runtime_error& error) {
    fail(std::string("its Y4M header has a bad size: ") + error.what());
  }
}

}  // namespace

VideoFormat parse_y4m_header(std::string_view line) {
  VideoFormat format{.pixels = PixelFormat::i420};
  std::optional<bool> full_range;
  for (const std::string_view field : split(trim(line), ' ')) {
    if (field.starts_with('W')) format.width = y4m_side(field.substr(1));
    if (field.starts_with('H')) format.height = y4m_side(field.substr(1));
    if (field.starts_with('C')) format.pixels = y4m_pixels(field.substr(1));
    if (field.starts_with("XCOLORRANGE=")) full_range = field.ends_with("=FULL");
  }
  if (format.width == 0 || format.height == 0) fail("its Y4M header lacks the width or the height");
  format.full_range = full_range.value_or(format.pixels == PixelFormat::grey);
  return format;
}

}  // namespace tilefold::cli
