// Conv in three dimensions, and DeformConv.
#include "ops/convolution/conv_volume.hpp"

#include "core/build.hpp"
#include "ops/engines/fused_epilogue.hpp"
#include "ops/environment.hpp"

namespace tilefold::ops {
namespace {

/// The same problem in two dimensions, if the filter ignores depth or looks along nothing else.
std::optional<ConvShape> flattened(const VolumeProblem& problem) {
  const auto& [z, y, x] = problem.axes;
  const auto is_ignored = [](const AxisFootprint& axis) {
    return axis.window.size == 1 && axis.window.stride == 1 && axis.outputs == axis.inputs;
  };
  const Index inputs = problem.in_channels;
  const Index outputs = problem.out_channels;
  if (is_ignored(z))
    return ConvShape{problem.batch * z.inputs, y.inputs, x.inputs, inputs, outputs,
                     problem.groups,           y.window, x.window};
  if (is_ignored(y) && is_ignored(x))
    return ConvShape{problem.batch, z.inputs, y.inputs * x.inputs, inputs, outputs, problem.groups, z.window};
  return {};
}

}  // namespace

Shape read_kernel(OpContext& op) {
  const Value& input = same_input(op, 0);
  const Value& filter = same_input(op, 1);
  require(input.rank() >= 3 && input.rank() <= 5, ErrorCode::unsupported, "the input is ", input.shape,
          ", and only 1 to 3 spatial axes are supported");
  require(filter.rank() == input.rank() && filter.count() > 0, "weights of ", filter.shape,
          " do not suit an input of ", input.shape);
  return read_kernel_shape(op, filter);
}

VolumeProblem read_problem(OpContext& op, const std::vector<AxisFootprint>& axes, bool transposed) {
  const Value& input = op.input(0);
  const Shape& filter = op.input(1).shape;
  const Index groups = op.integer("group", 1);
  require(groups > 0 && filter[0] % groups == 0, "attribute 'group' does not divide ", filter[0],
          " channels");
  const Index all_groups = checked_product({filter[1], groups});
  VolumeProblem problem{input.shape[0], transposed ? filter[0] : all_groups,
                        transposed ? all_groups : filter[0], groups, axes.size()};
  require(problem.in_channels == input.shape[1], "the input has ", input.shape[1],
          " channels, but the weights take ", problem.in_channels);
  Shape shape{problem.batch, problem.out_channels};
  for (std::size_t index = 0; index < axes.size(); ++index) {
    require(axes[index].inputs > 0, "the input is ", input.shape, ", and has no pixels");
    problem.axes[3 - axes.size() + index] = axes[index];
    shape.push_back(axes[index].outputs);
  }
  op.set_output(input.type, shape);
  if (in_float64(op)) {
    op.traits.layout = Layout::planar;
    return problem;
  }
  op.traits.fusable.channel_axis = 1;
  op.traits.packed_inputs = {1};
  if (!op.shapes_only()) problem.pixel_stride = required_pixel_stride(input);
  return problem;
}

std::vector<double> read_bias(const OpContext& op, std::size_t index, Index channels) {
  const bool has_bias = op.has_own_input(index);
  require(!has_bias || same_input(op, index).count() == channels, "the bias must have ", channels,
          " elements");
  if (in_float64(op)) return {};
  static_cast<void>(op.weights(1));
  return has_bias ? op.constant_reals(index) : std::vector<double>{};
}

std::shared_ptr<const Convolution> prepared(const OpContext& op, std::unique_ptr<Convolution> convolution) {
  convolution->prepare(op.weights(1));
  return convolution;
}

Kernel convolve(OpContext& op, const std::shared_ptr<const Convolution>& convolution,
                const std::vector<double>& bias, Index pixels,
                const SharedFunction<void(const RunContext&, ConvArgs&)>& complete) {
  op.info = {convolution->workspace_bytes(), convolution->packed_bytes(), convolution->algorithm(),
             2 * static_cast<double>(pixels) * static_cast<double>(op.input(1).count())};
  const FusedEpilogue epilogue(op.node().fusion, bias, residual_pixel_stride(op));
  return [=, output_stride = required_pixel_stride(op.output())](const RunContext& run) {
    ConvArgs args{run.input(0), run.output(), output_stride, epilogue.bind(run)};
    if (complete) complete(run, args);
    convolution->run(args, run.workers);
  };
}

Kernel conv_volume(OpContext& op) {
  const VolumeProblem problem = read_problem(op, read_sliding_axes(op, read_kernel(op), false), false);
  const std::vector<double> bias = read_bias(op, 2, problem.out_channels);
  if (op.shapes_only()) return {};
  if (in_float64(op)) return convolve_doubles(op, problem, false);
  const Index pixels = problem.batch * problem.out_pixels();
  if (const std::optional<ConvShape> flat = flattened(problem)) {
    const ConvProblem image{*flat, channels_last_strides(*flat, problem.pixel_stride)};
    return convolve(op, op.environment().conv_planner().prepare(image, op.weights(1)), bias, pixels);
  }
  const KernelTable& kernels = *op.environment().backend().kernels;
  if constexpr (has_fast_paths) {
    if (auto depthwise = make_volume_depthwise(kernels, problem))
      return convolve(op, prepared(op, std::move(depthwise)), bias, pixels);
    // Small slices would each read all the weights for a few pixels.
    constexpr Index least_pixels = 128;
    if (problem.axes[1].outputs * problem.axes[2].outputs >= least_pixels) {
      auto flat = op.environment().conv_planner().prepare(stacked_problem(problem), op.weights(1));
      return convolve(op, make_stacked_slices(kernels, problem, std::move(flat)), bias, pixels);
    }
  }
  return convolve(op, prepared(op, make_volume_im2col(kernels, problem)), bias, pixels);
}

Kernel deform_conv(OpContext& op) {
  const std::vector<AxisFootprint> axes = read_sliding_axes(op, read_kernel(op), false);
  const VolumeProblem problem = read_problem(op, axes, false);
  const Index offset_groups = op.integer("offset_group", 1);
  require(offset_groups > 0 && problem.in_channels % offset_groups == 0,
          "attribute 'offset_group' does not divide ", problem.in_channels, " channels");
  Shape shape{problem.batch, checked_product({offset_groups, problem.taps()})};
  for (const AxisFootprint& axis : axes) shape.push_back(axis.outputs);
  const bool masked = op.has_own_input(4);
  require(!masked || same_input(op, 4).shape == shape, "the mask must be ", shape);
  shape[1] *= std::ssize(axes);
  require(same_input(op, 2).shape == shape, "the offsets must be ", shape);
  const std::vector<double> bias = read_bias(op, 3, problem.out_channels);
  if (op.shapes_only()) return {};
  if (in_float64(op)) return deform_doubles(op, problem, offset_groups);

  return convolve(
      op, prepared(op, make_volume_im2col(*op.environment().backend().kernels, problem, offset_groups)), bias,
      problem.batch * problem.out_pixels(), [masked](const RunContext& run, ConvArgs& args) {
        args.displacements = run.input(2);
        args.modulation = masked ? run.input(4) : nullptr;
      });
}

}  // namespace tilefold::ops
