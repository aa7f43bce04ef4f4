#include "input/picture_input.hpp"

#include <algorithm>
#include <cmath>

#include <tilefold/frame.hpp>

#include "error.hpp"
#include "input/elements.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

constexpr double most_elements = 1 << 28;

struct Layout {
  Shape shape;  ///< with no free axis
  std::size_t channel_axis = 0;
  std::size_t y_axis = 0;  ///< x follows it
};

Layout find_layout(const Picture& picture, const ValueInfo& input, double crop) {
  Shape shape = input.has_shape ? input.shape : Shape(4, -1);
  const auto unfit = [&](const std::string& reason) {
    fail("it is a picture, but the input " + quote(input.name) + " takes " + describe(input.type, shape) +
         ", " + reason);
  };
  if (!is_floating(input.type) && input.type != DataType::uint8) unfit("not floats or uint8");
  if (shape.size() != 3 && shape.size() != 4) unfit("not 3 or 4 axes");
  if (shape.size() == 4 && shape[0] > 1) unfit("a batch of several");
  if (std::ranges::count(shape, 0) > 0) unfit("which is empty");

  const std::size_t first = shape.size() - 3;
  const std::size_t last = shape.size() - 1;
  const auto is_channels = [&](std::size_t axis) { return shape[axis] == 1 || shape[axis] == 3; };
  const bool channels_first = is_channels(first) || (!is_channels(last) && shape[first] < 0);
  if (!channels_first && !is_channels(last) && shape[last] >= 0) unfit("with no axis of 1 or 3 channels");

  Layout layout{shape, channels_first ? first : last, channels_first ? first + 1 : first};
  const auto fill = [&](std::size_t axis, Index size) {
    if (layout.shape[axis] < 0) layout.shape[axis] = std::max<Index>(size, 1);
  };
  fill(layout.channel_axis, picture.channels);
  fill(layout.y_axis, std::lround(static_cast<double>(picture.height) * crop));
  fill(layout.y_axis + 1, std::lround(static_cast<double>(picture.width) * crop));
  fill(0, 1);
  double elements = 1;
  for (const Index size : layout.shape) elements *= static_cast<double>(size);
  if (elements > most_elements) unfit("and a picture may fill 2^28 elements at most");
  return layout;
}

std::array<double, 3> per_channel(const std::vector<double>& values, Index channels, const char* what) {
  if (values.size() == 1) return {values[0], values[0], values[0]};
  if (channels != 3) fail(formatted("the model takes a grey picture, but the %s has 3 values", what));
  return {values[0], values[1], values[2]};
}

}  // namespace

Tensor picture_to_tensor(const Picture& picture, const ValueInfo& input, const PictureOptions& options) {
  const auto [shape, channel_axis, y_axis] = find_layout(picture, input, options.crop.value_or(1));
  // Networks are trained on Pillow's pictures, which it shrinks with antialiasing.
  const FrameOptions frame_options{
      .fit = options.crop ? FrameFit::cover : FrameFit::stretch,
      .filter = FrameFilter::antialias,
      .layout = channel_axis < y_axis ? FrameLayout::channels_first : FrameLayout::channels_last,
      .bgr = options.bgr,
      .share = options.crop.value_or(1),
      .scale = options.scale,
      .mean = per_channel(options.mean, shape[channel_axis], "mean"),
      .deviation = per_channel(options.deviation, shape[channel_axis], "deviation")};
  const DataType type = input.type == DataType::uint8 ? input.type : DataType::float32;
  auto converter = FrameConverter::create({input.name, type, shape}, frame_options, {.threads = 1});
  if (!converter) fail(converter.error());

  const std::size_t bytes = static_cast<std::size_t>(picture.height * picture.width * picture.channels) * 2;
  const auto converted =
      converter->convert({.format = picture.channels == 1 ? PixelFormat::grey16 : PixelFormat::rgb16,
                          .width = picture.width,
                          .height = picture.height,
                          .data = {reinterpret_cast<const std::uint8_t*>(picture.samples.get()), bytes}});
  if (!converted) fail(converted.error());
  return convert(converter->tensor(), input.type);
}

}  // namespace tilefold::cli
