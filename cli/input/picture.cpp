#include "input/picture.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "error.hpp"
#include "input/bytes.hpp"
#include "input/crc.hpp"
#include "input/jpeg.hpp"
#include "input/stb_image.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

using namespace std::string_view_literals;

constexpr auto png_magic = "\x89PNG\r\n\x1a\n"sv;
constexpr auto jpeg_magic = "\xff\xd8"sv;
constexpr auto exif_magic = "Exif\0\0"sv;
constexpr std::int64_t most_pixels = 1 << 28;
/// stb counts bytes in an int, and a JPEG may gain tables.
constexpr std::size_t most_bytes = 2'000'000'000;

/// Checks the chunks that make up the pixels, which stb does not, and returns the EXIF block if there is one.
std::string_view scan_png(std::string_view content) {
  std::string_view exif;
  content.remove_prefix(png_magic.size());
  while (true) {
    const std::size_t length = read_number(content, 0, 4, std::endian::big);
    if (content.size() < 12 || content.size() - 12 < length) fail("the PNG is cut short");
    const std::string_view chunk = content.substr(4, 4 + length);
    const bool critical = (chunk[0] & 0x20) == 0;
    if (critical && crc32(chunk) != read_number(content, 8 + length, 4, std::endian::big)) {
      fail("the PNG is damaged: a checksum does not match");
    }
    if (chunk.starts_with("IEND")) return exif;
    if (chunk.starts_with("eXIf")) exif = chunk.substr(4);
    content.remove_prefix(12 + length);
  }
}

/// From 1, upright, to 8. A block that makes no sense gives 1, as it does in picture viewers.
std::uint32_t exif_orientation(std::string_view exif) {
  constexpr std::uint32_t orientation_tag = 0x112;
  if (exif.starts_with(exif_magic)) exif.remove_prefix(exif_magic.size());
  const auto order = exif.starts_with("MM") ? std::endian::big : std::endian::little;
  const std::size_t directory = read_number(exif, 4, 4, order);
  for (std::size_t i = 0; i < read_number(exif, directory, 2, order); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    if (read_number(exif, entry, 2, order) != orientation_tag) continue;
    const bool is_long = read_number(exif, entry + 2, 2, order) == 4;
    const std::uint32_t orientation = read_number(exif, entry + 8, is_long ? 4 : 2, order);
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
  }
  return 1;
}

void turn_upright(Picture& picture, std::uint32_t orientation) {
  if (orientation == 1) return;
  const std::uint16_t* origin = picture.samples.get();
  Index y_stride = picture.width * picture.channels, x_stride = picture.channels;
  if (orientation >= 5) {
    std::swap(picture.height, picture.width);
    std::swap(y_stride, x_stride);
  }
  const auto mirror = [&](Index size, Index& stride) {
    origin += (size - 1) * stride;
    stride = -stride;
  };
  const std::uint32_t corner = (orientation - 1) % 4;  // clockwise from the top left
  if (corner == 1 || corner == 2) mirror(picture.width, x_stride);
  if (corner == 2 || corner == 3) mirror(picture.height, y_stride);

  const auto upright = std::make_shared<std::vector<std::uint16_t>>(
      static_cast<std::size_t>(picture.height * picture.width * picture.channels));
  std::uint16_t* next = upright->data();
  for (Index y = 0; y < picture.height; ++y) {
    for (Index x = 0; x < picture.width; ++x)
      next = std::copy_n(origin + y * y_stride + x * x_stride, picture.channels, next);
  }
  picture.samples = {upright, upright->data()};
}

[[noreturn]] void cannot_decode() {
  const char* reason = stbi_failure_reason();
  fail("the picture is damaged, or of a rare kind (" + printable(reason != nullptr ? reason : "") + ")");
}

Picture decode_checked(std::string_view content, std::string_view exif) {
  const auto* bytes = reinterpret_cast<const stbi_uc*>(content.data());
  const auto size = static_cast<int>(content.size());

  int width = 0, height = 0, stored_channels = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, &stored_channels) == 0) cannot_decode();
  check_picture_size(width, height);
  const int channels = stored_channels < 3 ? 1 : 3;
  stbi_us* samples = stbi_load_16_from_memory(bytes, size, &width, &height, &stored_channels, channels);
  if (samples == nullptr) cannot_decode();

  Picture picture{.height = height,
                  .width = width,
                  .channels = channels,
                  .samples = std::shared_ptr<stbi_us>(samples, stbi_image_free)};
  turn_upright(picture, exif_orientation(exif));
  return picture;
}

}  // namespace

void check_picture_size(std::int64_t width, std::int64_t height) {
  if (width * height <= most_pixels) return;
  fail("the picture has " + std::to_string(width) + "x" + std::to_string(height) +
       " pixels, and the limit is 2^28");
}

bool is_picture(std::string_view content) {
  return content.starts_with(png_magic) || content.starts_with(jpeg_magic);
}

Picture decode_picture(std::string_view content) {
  if (content.size() > most_bytes) fail("the picture's file is over 2 GB");
  if (content.starts_with(png_magic)) return decode_checked(content, scan_png(content));
  const CheckedJpeg jpeg = check_jpeg(content);
  return decode_checked(jpeg.file, jpeg.exif);
}

}  // namespace tilefold::cli
