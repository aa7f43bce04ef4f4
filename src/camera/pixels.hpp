// Where a frame's samples lie in memory.
#pragma once

#include <array>
#include <cstdint>

#include <tilefold/frame.hpp>

namespace tilefold::camera {

/// One of red, green and blue, or of Y, U and V.
struct Component {
  std::uint8_t plane = 0;
  std::uint8_t offset = 0;   ///< bytes before a row's first sample
  std::uint8_t step = 1;     ///< bytes from one sample to the next
  std::uint8_t x_shift = 0;  ///< 1 where two pixels share a sample
  std::uint8_t y_shift = 0;
};

struct Format {
  char name[7] = {};
  std::uint8_t count = 3;  ///< of components
  std::uint8_t sample_bytes = 1;
  bool yuv = false;
  std::array<Component, 3> components{};
};

/// The rows of the plane that holds a component.
struct PlaneRows {
  const std::uint8_t* first = nullptr;
  Index stride = 0;
  Index bytes = 0;  ///< in each, without padding
};

/// A frame that has been checked: all its rows lie in their buffers, and its crop lies inside it.
struct FramePixels {
  /// Throws an `Error` that names the fault.
  explicit FramePixels(const Frame& frame);

  [[nodiscard]] const std::uint8_t* row(std::size_t component, Index y) const {
    const Component& place = format.components[component];
    return planes[place.plane].first + ((crop.y + y) >> place.y_shift) * planes[place.plane].stride;
  }

  const Format& format;
  Rectangle crop;
  std::array<PlaneRows, 3> planes;
};

Index packed_bytes(PixelFormat format, Index width, Index height);

}  // namespace tilefold::camera
