#include "camera/pixels.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/error.hpp"

namespace tilefold::camera {
namespace {

/// Keeps an offset within a row under 2^31.
constexpr Index longest_side = Index{1} << 28;

// In the order of `PixelFormat`.
constexpr Format formats[] = {
    {"grey", 1, 1, false, {{{0, 0, 1}}}},
    {"RGB", 3, 1, false, {{{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}}},
    {"BGR", 3, 1, false, {{{0, 2, 3}, {0, 1, 3}, {0, 0, 3}}}},
    {"RGBA", 3, 1, false, {{{0, 0, 4}, {0, 1, 4}, {0, 2, 4}}}},
    {"BGRA", 3, 1, false, {{{0, 2, 4}, {0, 1, 4}, {0, 0, 4}}}},
    {"NV12", 3, 1, true, {{{0, 0, 1}, {1, 0, 2, 1, 1}, {1, 1, 2, 1, 1}}}},
    {"NV21", 3, 1, true, {{{0, 0, 1}, {1, 1, 2, 1, 1}, {1, 0, 2, 1, 1}}}},
    {"I420", 3, 1, true, {{{0, 0, 1}, {1, 0, 1, 1, 1}, {2, 0, 1, 1, 1}}}},
    {"YUYV", 3, 1, true, {{{0, 0, 2}, {0, 1, 4, 1, 0}, {0, 3, 4, 1, 0}}}},
    {"grey16", 1, 2, false, {{{0, 0, 2}}}},
    {"RGB16", 3, 2, false, {{{0, 0, 6}, {0, 2, 6}, {0, 4, 6}}}},
};

const Format& format_of(PixelFormat format) {
  const auto number = static_cast<std::size_t>(format);
  require(number < std::size(formats), "there is no pixel format ", number);
  return formats[number];
}

struct PlaneSize {
  Index row_bytes = 0;
  Index rows = 0;  ///< 0 for a plane that the format lacks
};

std::array<PlaneSize, 3> plane_sizes(const Format& format, Index width, Index height) {
  require(std::min(width, height) >= 1 && std::max(width, height) <= longest_side,
          "a frame's width and height must be from 1 to 2^28, not ", width, " and ", height);
  std::array<PlaneSize, 3> sizes;
  for (const Component& component : std::span(format.components).first(format.count)) {
    sizes[component.plane] = {ceil_div(width, 1 << component.x_shift) * component.step,
                              ceil_div(height, 1 << component.y_shift)};
  }
  return sizes;
}

Rectangle checked_crop(const Frame& frame) {
  const Rectangle crop = frame.crop.value_or(Rectangle{0, 0, frame.width, frame.height});
  const bool is_empty = crop.width < 1 || crop.height < 1;
  if (is_empty || crop.x < 0 || crop.y < 0 || crop.x > frame.width - crop.width ||
      crop.y > frame.height - crop.height) {
    fail("the crop of ", crop.width, "x", crop.height, " at (", crop.x, ", ", crop.y, ") ",
         is_empty ? "is empty, in" : "reaches outside", " the frame of ", frame.width, "x", frame.height);
  }
  return crop;
}

}  // namespace

FramePixels::FramePixels(const Frame& frame) : format(format_of(frame.format)) {
  const std::array<PlaneSize, 3> sizes = plane_sizes(format, frame.width, frame.height);
  crop = checked_crop(frame);
  require(frame.matrix <= YuvMatrix::bt709, "there is no YUV matrix ", static_cast<int>(frame.matrix));

  std::span<const std::uint8_t> rest;  // of the buffer that held the plane before
  for (std::size_t i = 0; i < sizes.size() && sizes[i].rows > 0; ++i) {
    const auto [row_bytes, rows] = sizes[i];
    auto [data, stride] = i == 0 ? FramePlane{frame.data, frame.stride} : frame.chroma[i - 1];
    if (i > 0 && data.data() == nullptr) {
      data = rest;
      const Index first = planes[0].stride;
      if (stride == 0) stride = std::max(row_bytes, sizes[2].rows > 0 ? first - first / 2 : first);
    }
    if (stride == 0) stride = row_bytes;

    const auto refuse = [&](const char* before, Index number, const char* after) {
      fail("plane ", i, " of the ", format.name, " frame has ", rows, " rows of ", row_bytes,
           " bytes and a stride of ", stride, before, number, after);
    };
    if (stride < row_bytes) refuse(", but the stride must be at least ", row_bytes, "");
    // The last row needs no padding. Dividing keeps a huge stride from overflowing.
    const Index size = data.data() != nullptr ? std::ssize(data) : 0;
    if (size < row_bytes || (size - row_bytes) / stride < rows - 1)
      refuse(", but its buffer is too short, at ", size, " bytes");
    planes[i] = {data.data(), stride, row_bytes};
    rest = data.subspan(static_cast<std::size_t>(size / stride < rows ? size : rows * stride));
  }
}

Index packed_bytes(PixelFormat format, Index width, Index height) {
  Index bytes = 0;
  for (const PlaneSize& size : plane_sizes(format_of(format), width, height))
    bytes += checked_product({size.row_bytes, size.rows});
  return bytes;
}

}  // namespace tilefold::camera
