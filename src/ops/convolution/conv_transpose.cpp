#include <algorithm>

#include "ops/convolution/conv_volume.hpp"
#include "ops/environment.hpp"

namespace tilefold::ops {
namespace {

std::vector<AxisFootprint> read_transposed_axes(OpContext& op, const Shape& kernel) {
  const std::size_t count = kernel.size();
  const std::vector<Window> windows = read_windows(op, kernel);
  const std::vector<Index> extra = read_list(op, "output_padding", count, 0);
  const std::string_view auto_pad = read_auto_pad(op, windows);
  // Some exporters list the batch and channels too.
  const Shape wanted = op.integers("output_shape").value_or(Shape{});
  require(wanted.empty() || wanted.size() == count || wanted.size() == count + 2,
          "attribute 'output_shape' must have ", count, " entries");

  std::vector<AxisFootprint> axes;
  for (std::size_t i = 0; i < count; ++i) {
    const Index input = op.input(0).shape[2 + i];
    Window window = windows[i];
    const Index spread = checked_product({input, window.stride});
    checked_product({window.size, window.dilation});
    const Index whole = spread - window.stride + window.span() + extra[i];
    Index output = whole - window.pad_begin - window.pad_end;
    if (!wanted.empty() || auto_pad.starts_with("SAME")) {
      output = wanted.empty() ? spread : wanted[wanted.size() - count + i];
      // An output that is larger than the whole grows at its end.
      const Index cut = std::max<Index>(whole - output, 0);
      window.pad_begin = auto_pad == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    }
    require(output > 0, "the output would have size ", output, " along axis ", 2 + i);
    axes.push_back({input, output, window});
  }
  return axes;
}

}  // namespace

Kernel conv_transpose(OpContext& op) {
  const VolumeProblem problem = read_problem(op, read_transposed_axes(op, read_kernel(op)), true);
  const std::vector<double> bias = read_bias(op, 2, problem.out_channels);
  if (op.shapes_only()) return {};
  if (in_float64(op)) return convolve_doubles(op, problem, true);
  return convolve(op, prepared(op, make_transposed(*op.environment().backend().kernels, problem)), bias,
                  problem.batch * problem.in_pixels());
}

}  // namespace tilefold::ops
