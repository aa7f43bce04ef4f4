#include "ops/engines/sliding.hpp"

#include <algorithm>

namespace tilefold {
namespace {

void pad_to_same_size(Window& window, Index input, bool extra_at_end) {
  const Index reach = (ceil_div(input, window.stride) - 1) * window.stride + window.span();
  const Index total = std::max<Index>(reach - input, 0);
  window.pad_begin = extra_at_end ? total / 2 : total - total / 2;
  window.pad_end = total - window.pad_begin;
}

/// A last window that would start in the padding is dropped.
Index rounded_up_output(const Window& window, Index input) {
  const Index slack = input + window.pad_begin + window.pad_end - window.span();
  if (slack <= -window.stride) return 0;
  const Index last = ceil_div(slack, window.stride);
  return last * window.stride < input + window.pad_begin ? last + 1 : last;
}

}  // namespace

Shape Sliding::output_shape(const Value& input, Index channels) const {
  if (input.rank() == 3) return {input.shape[0], channels, x.outputs};
  return {input.shape[0], channels, y.outputs, x.outputs};
}

std::vector<Index> read_list(OpContext& op, std::string_view name, std::size_t count, Index least) {
  std::vector<Index> values = op.integers(name).value_or(std::vector<Index>{});
  if (values.empty()) values.assign(count, least);
  require(values.size() == count, "attribute '", name, "' must have ", count, " entries");
  for (const Index value : values) {
    require(value >= least && value <= max_size / 2, "attribute '", name, "' cannot hold ", value);
  }
  return values;
}

std::vector<Window> read_windows(OpContext& op, const Shape& kernel) {
  const std::size_t count = kernel.size();
  const std::vector<Index> strides = read_list(op, "strides", count, 1);
  const std::vector<Index> dilations = read_list(op, "dilations", count, 1);
  const std::vector<Index> pads = read_list(op, "pads", 2 * count, 0);
  std::vector<Window> windows(count);
  for (std::size_t i = 0; i < count; ++i)
    windows[i] = {kernel[i], strides[i], dilations[i], pads[i], pads[count + i]};
  return windows;
}

std::string_view read_auto_pad(OpContext& op, const std::vector<Window>& windows) {
  const std::string_view auto_pad = op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const auto has_pads = [](const Window& window) { return window.pad_begin > 0 || window.pad_end > 0; };
  require(auto_pad == "NOTSET" || std::ranges::none_of(windows, has_pads),
          "attributes 'pads' and 'auto_pad' conflict");
  return auto_pad;
}

Shape read_kernel_shape(OpContext& op, const Value& filter) {
  Shape kernel(filter.shape.begin() + 2, filter.shape.end());
  require(op.integers("kernel_shape").value_or(kernel) == kernel,
          "attribute 'kernel_shape' does not match the weights, which are ", filter.shape);
  return kernel;
}

std::vector<AxisFootprint> read_sliding_axes(OpContext& op, const Shape& kernel, bool ceil_mode) {
  const Value& input = op.input(0);
  const std::size_t count = input.rank() - 2;
  require(kernel.size() == count, "attribute 'kernel_shape' must have ", count, " entries");
  const std::vector<Window> windows = read_windows(op, kernel);
  const std::string_view auto_pad = read_auto_pad(op, windows);
  const std::vector<Index>& fused = op.node().fusion.pads;

  std::vector<AxisFootprint> axes;
  for (std::size_t i = 0; i < count; ++i) {
    Window window = windows[i];
    require(checked_product({window.size, window.dilation}) > 0, "attribute 'kernel_shape' cannot hold 0");
    const Index size = input.shape[2 + i];
    const Index before = fused.empty() ? 0 : fused[2 + i];
    const Index after = fused.empty() ? 0 : fused[input.rank() + 2 + i];
    if (auto_pad.starts_with("SAME"))
      pad_to_same_size(window, before + size + after, auto_pad == "SAME_UPPER");
    window.pad_begin += before;
    window.pad_end += after;
    const bool rounds_up = ceil_mode && auto_pad == "NOTSET";
    const Index output = rounds_up ? rounded_up_output(window, size) : window.output_size(size);
    require(output > 0, "a window of ", kernel, " does not fit in the input, which is ", input.shape);
    axes.push_back({size, output, window});
  }
  return axes;
}

Sliding read_sliding(OpContext& op, const Shape& kernel, bool ceil_mode) {
  const Value& input = op.input(0);
  require(input.rank() == 3 || input.rank() == 4, ErrorCode::unsupported, "the input is ", input.shape,
          ", and only 1 or 2 spatial axes are supported");
  const std::vector<AxisFootprint> axes = read_sliding_axes(op, kernel, ceil_mode);
  return {axes.size() == 2 ? axes[0] : AxisFootprint{}, axes.back()};
}

ImageStrides image_strides(const Value& input, const ConvShape& shape) {
  if (const std::optional<Index> stride = pixel_stride(input)) return channels_last_strides(shape, *stride);
  if (is_planar(input)) return planar_strides(shape);
  return {input.strides[0], input.rank() == 4 ? input.strides[2] : 0, input.strides.back(), input.strides[1]};
}

ConvShape read_conv_shape(OpContext& op, DataType output_type) {
  const Value& input = op.input(0);
  const Value& filter = op.input(1);
  require(filter.rank() == input.rank() && filter.rank() > 2, "weights of ", filter.shape,
          " do not suit an input of ", input.shape);
  const Sliding sliding = read_sliding(op, read_kernel_shape(op, filter), false);
  const Index groups = op.integer("group", 1);
  require(groups > 0 && filter.shape[0] % groups == 0, "attribute 'group' does not divide the ",
          filter.shape[0], " output channels");
  require(checked_product({filter.shape[1], groups}) == input.shape[1], "the input has ", input.shape[1],
          " channels, but the weights take ", filter.shape[1] * groups);
  op.set_output(output_type, sliding.output_shape(input, filter.shape[0]));
  return {input.shape[0],  sliding.y.inputs, sliding.x.inputs, input.shape[1],
          filter.shape[0], groups,           sliding.y.window, sliding.x.window};
}

Index required_pixel_stride(const Value& value) {
  const std::optional<Index> stride = pixel_stride(value);
  if (!stride) fail("value ", quote(value.name), " is not channels-last");
  return *stride;
}

Index residual_pixel_stride(const OpContext& op) {
  const std::optional<std::size_t> residual = op.node().fusion.residual_input;
  return residual ? required_pixel_stride(op.input(*residual)) : 0;
}

}  // namespace tilefold
