#include "input/frame_array.hpp"

#include <utility>
#include <vector>

#include "error.hpp"
#include "input/elements.hpp"

namespace tilefold::cli {

FrameArray::FrameArray(Tensor array, FrameLayout layout) : array_(std::move(array)) {
  Shape shape = array_.shape();
  if (shape.size() == 5 && shape[1] == 1) shape.erase(shape.begin() + 1);
  const bool is_grey = shape.size() == 3;
  if (is_grey) shape.push_back(1);
  const auto is_channels = [&](std::size_t axis) {
    return shape.size() == 4 && (shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4);
  };
  if (array_.bytes().empty() || !(is_channels(1) || is_channels(3))) {
    fail("it holds " + describe(array_.type(), array_.shape()) +
         ", but frames are NxHxW, NxHxWxC or NxCxHxW, with 1, 3 or 4 channels and no empty axis");
  }
  planar_ = !is_grey && is_channels(1) && (!is_channels(3) || layout == FrameLayout::channels_first);
  channels_ = shape[planar_ ? 1 : 3];
  height_ = shape[planar_ ? 2 : 1];
  width_ = shape[planar_ ? 3 : 2];
  check_picture_size(width_, height_);
}

Picture FrameArray::picture(Index frame) const {
  const Index pixels = height_ * width_;
  const Index kept = channels_ == 1 ? 1 : 3;
  const Index pixel_stride = planar_ ? 1 : channels_;
  const Index channel_stride = planar_ ? pixels : 1;
  const std::uint8_t* levels = array_.values<std::uint8_t>().data() + frame * pixels * channels_;
  const auto samples = std::make_shared<std::vector<std::uint16_t>>(static_cast<std::size_t>(pixels * kept));
  std::uint16_t* sample = samples->data();
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    for (Index channel = 0; channel < kept; ++channel)
      *sample++ = static_cast<std::uint16_t>(257 * levels[pixel * pixel_stride + channel * channel_stride]);
  }
  return {.height = height_, .width = width_, .channels = kept, .samples = {samples, samples->data()}};
}

}  // namespace tilefold::cli
