#include "input/picture_input.hpp"

#include <algorithm>
#include <cmath>

#include "error.hpp"
#include "input/elements.hpp"
#include "input/resize.hpp"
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

std::vector<double> per_channel(const std::vector<double>& values, std::size_t channels, const char* what) {
  if (values.size() == 1) return std::vector<double>(channels, values[0]);
  if (values.size() != channels)
    fail(formatted("the model takes a grey picture, but the %s has 3 values", what));
  return values;
}

}  // namespace

Tensor picture_to_tensor(const Picture& picture, const ValueInfo& input, const PictureOptions& options) {
  const auto [shape, channel_axis, y_axis] = find_layout(picture, input, options.crop.value_or(1));
  const auto channels = static_cast<std::size_t>(shape[channel_axis]);
  const double scale = options.scale.value_or(is_floating(input.type) ? 1.0 / 255 : 1.0);
  const auto mean = per_channel(options.mean, channels, "mean");
  const auto deviation = per_channel(options.deviation, channels, "deviation");

  const std::vector<double> resized = resize(picture, shape[y_axis], shape[y_axis + 1], options.crop);
  const auto sample = [&](std::size_t pixel, std::size_t channel) {
    if (picture.channels == 1) return resized[pixel];
    const double* rgb = &resized[3 * pixel];
    if (channels == 1) return 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];  // ITU-R BT.601
    return rgb[options.bgr ? 2 - channel : channel];
  };

  const auto pixels = static_cast<std::size_t>(shape[y_axis] * shape[y_axis + 1]);
  std::vector<double> values(pixels * channels);
  for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
    for (std::size_t c = 0; c < channels; ++c) {
      const std::size_t position = channel_axis < y_axis ? c * pixels + pixel : pixel * channels + c;
      values[position] = (sample(pixel, c) * scale - mean[c]) / deviation[c];
    }
  }
  return from_doubles(input.type, shape, values);
}

}  // namespace tilefold::cli
