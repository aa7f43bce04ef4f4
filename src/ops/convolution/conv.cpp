#include <tuple>

#include "ops/conv_layer.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/environment.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {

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
