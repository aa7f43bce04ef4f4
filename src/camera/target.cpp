#include "camera/target.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/bytes.hpp"
#include "core/error.hpp"

namespace tilefold::camera {
namespace {

bool fits_float(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

void check_options(const FrameOptions& options, DataType type) {
  require(options.fit <= FrameFit::cover && options.filter <= FrameFilter::antialias &&
              options.layout <= FrameLayout::channels_last,
          "'fit', 'filter' or 'layout' has no such value");
  require(options.pad >= 0 && options.pad <= 255, "'pad' must be from 0 to 255");
  require(options.share >= 0.01 && options.share <= 1, "'share' must be from 0.01 to 1");
  require(options.share == 1 || options.fit == FrameFit::cover, "'share' needs the fit 'cover'");
  if (const auto& quantization = options.quantization) {
    require(is_byte(type) && quantization->type == type,
            "'quantization' must have the input's type, and that must be uint8 or int8");
    require(quantization->scale > 0 && fits_float(quantization->scale),
            "the scale of 'quantization' must be positive");
  }
}

void set_normalization(Target& target, const FrameOptions& options) {
  const bool is_raw = is_byte(target.type) && !options.quantization;
  const double scale = options.scale.value_or(is_raw ? 1 : 1.0 / 255);
  const Quantization bytes =
      options.quantization.value_or(Quantization{.zero_point = target.type == DataType::int8 ? -128 : 0});
  for (std::size_t c = 0; c < static_cast<std::size_t>(target.channels); ++c) {
    const double divisor = options.deviation[c] * bytes.scale;
    require(divisor != 0, "'deviation' cannot be 0");
    const double gain = scale / divisor, bias = bytes.zero_point - options.mean[c] / divisor;
    require(fits_float(255 * std::abs(gain) + std::abs(bias)),
            "'scale', 'mean' and 'deviation' must give finite floats");
    target.gain[c] = static_cast<float>(gain);
    target.bias[c] = static_cast<float>(bias);
  }
}

}  // namespace

Target::Target(std::string_view name, DataType element_type, Shape declared, const FrameOptions& options)
    : type(element_type), shape(std::move(declared)) {
  const auto refuse = [&](const char* reason) {
    fail("the input ", quote(name), " takes ", type, " ", shape, ", but frames need ", reason);
  };
  if (type != DataType::float32 && type != DataType::float16 && !is_byte(type))
    refuse("float32, float16, uint8 or int8");
  if (shape.size() != 3 && shape.size() != 4) refuse("3 or 4 axes");
  if (shape.size() == 4) batch = shape[0] = shape[0] < 0 ? 1 : shape[0];
  const Index* sizes = &shape[shape.size() - 3];
  if (std::min({batch, sizes[0], sizes[1], sizes[2]}) < 1) refuse("a size for each axis, as a plan gives");

  const auto is_channels = [](Index size) { return size == 1 || size == 3; };
  const bool first = options.layout == FrameLayout::automatic ? is_channels(sizes[0])
                                                              : options.layout == FrameLayout::channels_first;
  channels = sizes[first ? 0 : 2];
  height = sizes[first ? 1 : 0];
  width = sizes[first ? 2 : 1];
  if (!is_channels(channels)) refuse("1 or 3 channels");
  interleaved = !first && channels == 3;
  item_bytes = checked_product({batch, channels, height, width, static_cast<Index>(size_of(type))}) / batch;

  check_options(options, type);
  set_normalization(*this, options);
}

}  // namespace tilefold::camera
