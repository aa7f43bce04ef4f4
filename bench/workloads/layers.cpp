#include "workloads/layers.hpp"

#include "conv/planner.hpp"

namespace tilefold::bench {

void for_each_algorithm(const ConvShape& shape, Options options,
                        FunctionRef<void(const char*, const Options&)> visit) {
  const auto force = [&](const char* name, ConvAlgorithm algorithm) {
    options.conv = algorithm;
    visit(name, options);
  };
  force("auto", ConvAlgorithm::automatic);
  if (shape.groups > 1 && shape.group_inputs() == 1) return;
  force("direct", ConvAlgorithm::direct);
  force("im2col", ConvAlgorithm::im2col);
  const auto dense = [](const Window& window, Index size) {
    return window.size == size && window.stride == 1 && window.dilation == 1;
  };
  const bool three = dense(shape.y, 3) && dense(shape.x, 3);
  if (three) force("winograd_f2", ConvAlgorithm::winograd_f2);
  if (three || (dense(shape.y, 5) && dense(shape.x, 5))) force("winograd_f4", ConvAlgorithm::winograd_f4);
  if (three) force("winograd_f6", ConvAlgorithm::winograd_f6);
}

std::unique_ptr<const Convolution> ConvOperands::prepare(const Options& options) const {
  const ImageStrides strides =
      reads_any_layout(shape) ? planar_strides(shape) : channels_last_strides(shape, shape.in_channels);
  return ConvPlanner(options).prepare({.shape = shape, .input = strides, .type = type},
                                      {.data = weights.data()});
}

void ConvOperands::run(const Convolution& convolution, const Workers& workers) const {
  ConvArgs args{input.data(), output.data(), shape.out_channels};
  if (type == DataType::float16) {
    args.input = half_input.data();
    args.half_epilogue = {.bias = half_bias.data<Half>(), .activation = relu};
  } else {
    args.epilogue = {.bias = bias.data(), .activation = relu};
  }
  convolution.run(args, workers);
}

QuantizedLayer ConvOperands::prepare_int8(const Options& options) const {
  const float scale = 1e-4F;
  return value_of(QuantizedLayer::conv2d(
      shape, {.weights = weights.bytes(), .weight_scales = {&scale, 1}, .output = Quantization{}}, options));
}

void ConvOperands::run(QuantizedLayer& layer) const { value_of(layer.run(input.bytes(), output.bytes())); }

}  // namespace tilefold::bench
