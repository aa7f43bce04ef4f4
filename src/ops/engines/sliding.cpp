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
  if (input.rank() == 3) return {input.shape[0], channels, x.output};
  return {input.shape[0], channels, y.output, x.output};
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

std::vector<SlidingAxis> read_sliding_axes(OpContext& op, const Shape& kernel, bool ceil_mode) {
  const Value& input = op.input(0);
  const std::size_t count = input.rank() - 2;
  require(kernel.size() == count, "attribute 'kernel_shape' must have ", count, " entries");
  const std::vector<Index> strides = read_list(op, "strides", count, 1);
  const std::vector<Index> dilations = read_list(op, "dilations", count, 1);
  const std::vector<Index> pads = read_list(op, "pads", 2 * count, 0);
  const std::string_view auto_pad = op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  require(auto_pad == "NOTSET" || std::ranges::max(pads) == 0, "attributes 'pads' and 'auto_pad' conflict");
  const std::vector<Index>& fused = op.node().fusion.pads;

  std::vector<SlidingAxis> axes;
  for (std::size_t i = 0; i < count; ++i) {
    require(checked_product({kernel[i], dilations[i]}) > 0, "attribute 'kernel_shape' cannot hold 0");
    const Index size = input.shape[2 + i];
    const Index before = fused.empty() ? 0 : fused[2 + i];
    const Index after = fused.empty() ? 0 : fused[input.rank() + 2 + i];
    Window window{kernel[i], strides[i], dilations[i], pads[i], pads[count + i]};
    if (auto_pad.starts_with("SAME"))
      pad_to_same_size(window, before + size + after, auto_pad == "SAME_UPPER");
    window.pad_begin += before;
    window.pad_end += after;
    const bool rounds_up = ceil_mode && auto_pad == "NOTSET";
    const Index output = rounds_up ? rounded_up_output(window, size) : window.output_size(size);
    require(output > 0, "a window of ", kernel, " does not fit in the input, which is ", input.shape);
    axes.push_back({window, size, output});
  }
  return axes;
}

Sliding read_sliding(OpContext& op, const Shape& kernel, bool ceil_mode) {
  const Value& input = op.input(0);
  require(input.rank() == 3 || input.rank() == 4, "the input is ", input.shape,
          ", and only 1 or 2 spatial axes are supported");
  const std::vector<SlidingAxis> axes = read_sliding_axes(op, kernel, ceil_mode);
  return {axes.size() == 2 ? axes[0] : SlidingAxis{}, axes.back()};
}

Index required_pixel_stride(const Value& value) {
  const std::optional<Index> stride = pixel_stride(value);
  if (!stride) fail("value ", quote(value.name), " is not channels-last");
  return *stride;
}

}  // namespace tilefold
