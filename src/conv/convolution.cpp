#include "conv/convolution.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace tilefold {
namespace {

bool is_identity(const Window& window) {
  return window.size == 1 && window.stride == 1 && window.pad_begin == 0 && window.pad_end == 0;
}

void validate_axis(const Window& window, Index size, std::string_view axis) {
  require(window.size >= 1 && window.stride >= 1 && window.dilation >= 1,
          "the filter's size, stride and dilation along ", axis, " must be positive");
  require(window.pad_begin >= 0 && window.pad_end >= 0, "the padding along ", axis, " must not be negative");
  require(std::max({size, window.stride, window.pad_begin, window.pad_end}) <= max_size,
          ErrorCode::over_limit, "a size along ", axis, " is over the limit of ", max_size);
  checked_product({window.size, window.dilation});
  require(window.output_size(size) >= 1, "the filter spans ", window.span(), " along ", axis,
          ", which is more than the padded input's ", size + window.pad_begin + window.pad_end);
}

}  // namespace

bool ConvProblem::channels_last() const {
  const ImageStrides dense = channels_last_strides(shape, input.pixel);
  return (input.channel == 1 || shape.in_channels == 1) && (input.row == dense.row || shape.height == 1) &&
         (input.image == dense.image || shape.batch == 1);
}

bool reads_any_layout(const ConvShape& shape) { return shape.groups == 1 && shape.in_channels < 8; }

bool is_pointwise(const ConvShape& shape) {
  return shape.groups == 1 && is_identity(shape.y) && is_identity(shape.x);
}

bool is_depthwise(const ConvShape& shape) {
  return shape.groups > 1 && shape.groups == shape.in_channels && shape.groups == shape.out_channels;
}

void validate(const ConvShape& shape) {
  require(shape.batch >= 0 && shape.height >= 1 && shape.width >= 1 && shape.in_channels >= 1 &&
              shape.out_channels >= 1,
          "a convolution's height, width and channels must be positive, and its batch not negative");
  require(
      shape.groups >= 1 && shape.in_channels % shape.groups == 0 && shape.out_channels % shape.groups == 0,
      shape.groups, " groups do not divide ", shape.in_channels, " input and ", shape.out_channels,
      " output channels");
  validate_axis(shape.y, shape.height, "y");
  validate_axis(shape.x, shape.width, "x");
  // Kernels form offsets into the padding, and one stride beyond it, before they find that they need not read
  // there.
  const auto reach = [](const Window& window, Index size) {
    return size + window.pad_begin + window.pad_end + window.stride;
  };
  checked_product(
      {shape.batch, reach(shape.y, shape.height), reach(shape.x, shape.width), shape.in_channels});
  checked_product({shape.batch, shape.out_height(), shape.out_width(), shape.out_channels});
  checked_product({shape.out_channels, shape.group_inputs(), shape.y.size, shape.x.size});
}

}  // namespace tilefold
