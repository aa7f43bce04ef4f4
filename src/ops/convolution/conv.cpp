#include <tuple>

#include "ops/conv_layer.hpp"
#include "ops/convolution/conv_shape.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/environment.hpp"
#include "ops/flow.hpp"

namespace tilefold::ops {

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
  const Shape kernel(filter.shape.begin() + 2, filter.shape.end());
  require(op.integers("kernel_shape").value_or(kernel) == kernel,
          "attribute 'kernel_shape' does not match the weights, which are ", filter.shape);
  const Sliding sliding = read_sliding(op, kernel, false);
  const Index groups = op.integer("group", 1);
  require(groups > 0 && filter.shape[0] % groups == 0, "attribute 'group' does not divide the ",
          filter.shape[0], " output channels");
  require(checked_product({filter.shape[1], groups}) == input.shape[1], "the input has ", input.shape[1],
          " channels, but the weights take ", filter.shape[1] * groups);
  op.set_output(output_type, sliding.output_shape(input, filter.shape[0]));
  return {input.shape[0],  sliding.y.input, sliding.x.input,  input.shape[1],
          filter.shape[0], groups,          sliding.y.window, sliding.x.window};
}

Kernel conv(OpContext& op) {
  if (op.input(0).rank() > 4) return conv_volume(op);
  for (const std::size_t index : {0U, 1U}) std::ignore = op.float_input(index);
  const ConvShape shape = read_conv_shape(op, DataType::float32);
  require(!op.has_input(2) || op.float_input(2).count() == shape.out_channels, "the bias must have ",
          shape.out_channels, " elements");
  const Weights weights = op.weights(1);
  const std::vector<double> bias = op.has_input(2) ? op.constant_reals(2) : std::vector<double>{};
  op.traits.fusable = {.channel_axis = 1, .pads = true, .gate = takes_gate(shape)};
  op.traits.packed_inputs = {1};
  op.traits.reads_any_layout = reads_any_layout(shape);
  if (op.shapes_only()) return {};

  const Fusion& fusion = op.node().fusion;
  const ConvProblem problem{shape, image_strides(op.input(0), shape), fusion.gate_input.has_value()};
  const Index residual_stride =
      fusion.residual_input ? required_pixel_stride(op.input(*fusion.residual_input)) : 0;
  const auto layer = std::make_shared<const ConvLayer>(ConvLayer{
      problem, weights, op.environment().conv_planner().prepare(problem, weights),
      required_pixel_stride(op.output()), FusedEpilogue(fusion, bias, residual_stride), fusion.gate_input});
  const Convolution& convolution = *layer->convolution;
  op.info = {convolution.workspace_bytes(),
             convolution.packed_bytes(),
             convolution.algorithm(),
             shape.flops(),
             shape,
             layer};
  if (convolution.heeds_rows()) op.info.row_window = shape.y;
  return [layer](const RunContext& run) { layer->convolution->run(layer->bind(run), run.workers); };
}

}  // namespace tilefold::ops
