#include "input/picture.hpp"

#include <array>
#include <utility>

#include "error.hpp"
#include "input/bytes.hpp"
#include "input/stb_image.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

using namespace std::string_view_literals;

constexpr auto png_magic = "\x89PNG\r\n\x1a\n"sv;
constexpr auto jpeg_magic = "\xff\xd8\xff"sv;
constexpr auto exif_magic = "Exif\0\0"sv;
constexpr std::int64_t most_pixels = 1 << 28;

std::uint32_t crc32(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t i = 0; i < remainders.size(); ++i) {
      remainders[i] = i;
      for (int bit = 0; bit < 8; ++bit) remainders[i] = remainders[i] >> 1 ^ (remainders[i] & 1) * 0xedb88320;
    }
    return remainders;
  }();
  std::uint32_t crc = 0xffffffff;
  for (const char byte : bytes) crc = table[(crc ^ static_cast<unsigned char>(byte)) & 0xff] ^ crc >> 8;
  return ~crc;
}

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

/// Checks that the pixels have an end, as stb may make up the rest, and returns the EXIF block if there is
/// one.
std::string_view scan_jpeg(std::string_view content) {
  constexpr std::uint32_t app1 = 0xffe1, start_of_scan = 0xffda, fill = 0xffff;
  std::string_view exif;
  std::size_t at = 2;
  while ((at = content.find('\xff', at)) != std::string_view::npos) {
    const std::uint32_t marker = read_number(content, at, 2, std::endian::big);
    const std::size_t length = read_number(content, at + 2, 2, std::endian::big);
    if (marker == start_of_scan && content.find("\xff\xd9", at) != std::string_view::npos) return exif;
    if (marker == start_of_scan) break;
    if (marker == app1 && length > 2 && exif.empty() && content.substr(at + 4).starts_with(exif_magic)) {
      exif = content.substr(at + 4, length - 2);
    }
    at += marker == fill ? 1 : 2 + length;
  }
  fail("the JPEG is cut short");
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
  if (orientation >= 5) {
    std::swap(picture.height, picture.width);
    std::swap(picture.y_stride, picture.x_stride);
  }
  const auto mirror = [&](Index size, Index& stride) {
    picture.origin += (size - 1) * stride;
    stride = -stride;
  };
  const std::uint32_t corner = (orientation - 1) % 4;  // clockwise from the top left
  if (corner == 1 || corner == 2) mirror(picture.width, picture.x_stride);
  if (corner == 2 || corner == 3) mirror(picture.height, picture.y_stride);
}

[[noreturn]] void cannot_decode() {
  const char* reason = stbi_failure_reason();
  fail("the picture is damaged, or of a rare kind (" + printable(reason != nullptr ? reason : "") + ")");
}

}  // namespace

bool is_picture(std::string_view content) {
  return content.starts_with(png_magic) || content.starts_with(jpeg_magic);
}

Picture decode_picture(std::string_view content) {
  if (!std::in_range<int>(content.size())) fail("the picture's file is over 2 GiB");
  const std::string_view exif = content.starts_with(png_magic) ? scan_png(content) : scan_jpeg(content);
  const auto* bytes = reinterpret_cast<const stbi_uc*>(content.data());
  const auto size = static_cast<int>(content.size());

  int width = 0, height = 0, stored_channels = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, &stored_channels) == 0) cannot_decode();
  if (std::int64_t{width} * height > most_pixels) {
    fail(formatted("the picture has %dx%d pixels, and the limit is 2^28", width, height));
  }
  const int channels = stored_channels < 3 ? 1 : 3;
  stbi_us* samples = stbi_load_16_from_memory(bytes, size, &width, &height, &stored_channels, channels);
  if (samples == nullptr) cannot_decode();

  Picture picture{.height = height,
                  .width = width,
                  .channels = channels,
                  .samples = std::shared_ptr<stbi_us>(samples, stbi_image_free),
                  .y_stride = Index{width} * channels,
                  .x_stride = channels};
  turn_upright(picture, exif_orientation(exif));
  return picture;
}

}  // namespace tilefold::cli
