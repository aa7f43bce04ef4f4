// What convolutions and pools share. An image with one spatial axis counts as one row.
#pragma once

#include "conv/convolution.hpp"
#include "ops/context.hpp"

namespace tilefold {

struct Sliding {
  AxisFootprint y;
  AxisFootprint x;

  [[nodiscard]] Shape output_shape(const Value& input, Index channels) const;
};

/// An attribute with `count` entries, each at least `least`, which is also their default.
std::vector<Index> read_list(OpContext& op, std::string_view name, std::size_t count, Index least);

/// The window along each axis of `kernel`, from the attributes 'strides', 'dilations' and 'pads'.
std::vector<Window> read_windows(OpContext& op, const Shape& kernel);
/// Throws if 'auto_pad' is set although the windows have pads.
std::string_view read_auto_pad(OpContext& op, const std::vector<Window>& windows);
/// The spatial sizes of a convolution's filter, which the attribute 'kernel_shape' must match.
Shape read_kernel_shape(OpContext& op, const Value& filter);

/// Reads the strides, dilations and pads with which `kernel` slides over input 0. Includes fused padding.
std::vector<AxisFootprint> read_sliding_axes(OpContext& op, const Shape& kernel, bool ceil_mode);
/// For one or two spatial axes.
Sliding read_sliding(OpContext& op, const Shape& kernel, bool ceil_mode);

/// For a convolution of input 0 with input 1, over one or two spatial axes. Sets the output.
ConvShape read_conv_shape(OpContext& op, DataType output_type);
ImageStrides image_strides(const Value& input, const ConvShape& shape);

/// Of a value that the layout pass has made channels-last.
Index required_pixel_stride(const Value& value);
/// 0 if the node has no residual.
Index residual_pixel_stride(const OpContext& op);

}  // namespace tilefold
