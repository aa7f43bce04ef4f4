// The input that frames are converted to.
#pragma once

#include <array>
#include <string_view>

#include <tilefold/frame.hpp>

namespace tilefold::camera {

struct Target {
  /// Throws an `Error` if the input is no picture, or if an option is out of range.
  Target(std::string_view name, DataType element_type, Shape declared, const FrameOptions& options);

  DataType type;
  Shape shape;  ///< with no free axis
  Index batch = 1;
  Index channels = 0;
  Index height = 0;
  Index width = 0;
  bool interleaved = false;  ///< three channels, which come last
  Index item_bytes = 0;
  /// An element is level * gain + bias, before it is rounded to its type.
  std::array<float, 3> gain{};
  std::array<float, 3> bias{};
};

}  // namespace tilefold::camera
