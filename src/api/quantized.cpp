#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include <tilefold/quantized.hpp>

#include "api/guarded.hpp"
#include "conv/algorithms.hpp"
#include "core/bytes.hpp"
#include "core/denormals.hpp"
#include "core/error.hpp"
#include "core/scales.hpp"
#include "gemm/integer/driver.hpp"

namespace tilefold {
namespace {

void check_quantization(std::string_view name, const Quantization& given) {
  require(is_byte(given.type), "the ", name, " must be uint8 or int8, not ", given.type);
  require(std::isfinite(given.scale), "the scale of the ", name, " must be finite, but is ", given.scale);
  require(byte_value(static_cast<std::uint8_t>(given.zero_point), given.type) == given.zero_point,
          "the zero point of the ", name, " is ", given.zero_point, ", which ", given.type, " cannot hold");
}

template <class T>
std::vector<T> for_each_channel(std::string_view name, std::span<const T> given, Index channels,
                                T otherwise) {
  if (std::ssize(given) == channels) return {given.begin(), given.end()};
  require(given.size() <= 1, "there should be 1 or ", channels, " ", name, ", not ", given.size());
  return std::vector<T>(static_cast<std::size_t>(channels), given.empty() ? otherwise : given[0]);
}

void check_epilogue(const QuantizedParameters& parameters, Index channels) {
  using enum Activation::Kind;
  const Activation::Kind kind = parameters.activation.kind;
  require(parameters.bias.empty() || std::ssize(parameters.bias) == channels, "the bias should have ",
          channels, " values, not ", parameters.bias.size());
  require(!parameters.weight_scales.empty() ||
              (parameters.bias.empty() && kind == identity && !parameters.output),
          "a bias, an activation or a quantized output needs the scales of the weights");
  require(kind != prelu, "a quantized layer cannot take a prelu activation");
  if (!parameters.output) return;
  check_quantization("output", *parameters.output);
  require(kind == identity || kind == clamp, "the only activation before a quantized output is a clamp");
}

/// Divides a layer's numbers by the magnitude of an output scale that is not ordinary, which leaves it 1 or
/// -1. In float32, the quotients could overflow, and a sum and its bias would then no longer weigh against
/// each other.
void divide_by_output_scale(std::span<float> scales, std::span<float> bias, Activation& clamp,
                            float& output_scale) {
  const auto divide = [&](float& number, double largest) {
    // A quotient of 2^64 saturates as surely as any larger one.
    const double divisor = std::max<double>(std::abs(output_scale), largest * 0x1p-64);
    if (number != 0 && std::isfinite(number)) number = static_cast<float>(number / divisor);
  };
  for (std::size_t channel = 0; channel < scales.size(); ++channel) {
    const double largest = std::max(std::abs(scales[channel]), bias.empty() ? 0 : std::abs(bias[channel]));
    divide(scales[channel], largest);
    if (!bias.empty()) divide(bias[channel], largest);
  }
  for (float* bound : {&clamp.alpha, &clamp.beta}) divide(*bound, std::abs(*bound));
  output_scale = std::copysign(1.0F, output_scale);
}

}  // namespace

struct QuantizedLayer::Impl {
  /// A product is described as a pointwise convolution of one column of pixels.
  Impl(const ConvShape& layer, bool product, const QuantizedParameters& parameters, const Options& options)
      : shape(layer), is_product(product), bias(parameters.bias.begin(), parameters.bias.end()) {
    const FlushDenormals restore;
    keep_denormals();  // a scale may be one
    validate(shape);
    scales = for_each_channel("weight scales", parameters.weight_scales, shape.out_channels, 1.0F);
    const Index depth = shape.group_inputs() * shape.taps();
    require(depth <= max_exact_depth, "a sum of ", depth, " products could overflow; the limit is ",
            max_exact_depth);
    require(std::ssize(parameters.weights) == shape.weight_count(), "there should be ", shape.weight_count(),
            " weights, not ", parameters.weights.size());
    check_quantization("input", parameters.input);
    check_epilogue(parameters, shape.out_channels);
    const std::vector zero_points = for_each_channel<std::int32_t>(
        "weight zero points", parameters.weight_zero_points, shape.out_channels, 0);
    Weights weights{
        .data = parameters.weights.data(), .type = parameters.weight_type, .zero_points = zero_points};
    for (std::size_t channel = 0; channel < scales.size(); ++channel) {
      check_quantization("weights", {weights.type, scales[channel], zero_points[channel]});
      scales[channel] *= parameters.input.scale;
    }

    std::vector<std::byte> transposed(product ? parameters.weights.size() : 0);
    for (Index i = 0; i < std::ssize(transposed); ++i)
      transposed[i] = parameters.weights[i % depth * shape.out_channels + i / depth];
    if (product) weights.data = transposed.data();
    const KernelTable& kernels = *select_backend(options).kernels;
    ConvProblem problem{.shape = shape,
                        .input = channels_last_strides(shape, shape.in_channels),
                        .type = parameters.input.type};
    set_weight_traits(problem, kernels, weights);
    convolution = make_integer_convolution(kernels, problem);
    convolution->prepare(weights);
    workers = Workers(Threads(options), convolution->workspace_bytes());
    args = {.output_stride = shape.out_channels,
            .epilogue = {.bias = bias.empty() ? nullptr : bias.data(), .activation = parameters.activation},
            .scaling = {.input_zero = parameters.input.zero_point,
                        .scales = parameters.weight_scales.empty() ? nullptr : scales.data(),
                        .quantization = parameters.output}};
    if (auto& output = args.scaling.quantization; output && !is_ordinary_scale(output->scale))
      divide_by_output_scale(scales, bias, args.epilogue.activation, output->scale);
  }

  ConvShape shape;
  bool is_product;
  std::unique_ptr<Convolution> convolution;
  std::vector<float> scales;
  std::vector<float> bias;
  Workers workers;
  ConvArgs args;
};

QuantizedLayer::QuantizedLayer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
QuantizedLayer::QuantizedLayer(QuantizedLayer&&) noexcept = default;
QuantizedLayer& QuantizedLayer::operator=(QuantizedLayer&&) noexcept = default;
QuantizedLayer::~QuantizedLayer() = default;

Result<QuantizedLayer> QuantizedLayer::conv2d(const ConvShape& shape, const QuantizedParameters& parameters,
                                              const Options& options) {
  return guarded([&] { return QuantizedLayer(std::make_unique<Impl>(shape, false, parameters, options)); });
}

Result<QuantizedLayer> QuantizedLayer::gemm(GemmShape shape, const QuantizedParameters& parameters,
                                            const Options& options) {
  return guarded([&] {
    require(shape.m > 0 && shape.n > 0 && shape.k > 0, "m, n and k must be positive");
    const ConvShape column{.height = shape.m, .in_channels = shape.k, .out_channels = shape.n};
    return QuantizedLayer(std::make_unique<Impl>(column, true, parameters, options));
  });
}

Result<> QuantizedLayer::run(std::span<const std::byte> input, std::span<std::byte> output) {
  return guarded([&] {
    const ConvShape& shape = impl_->shape;
    ConvArgs args = impl_->args;
    const Index width = args.scaling.quantization ? 1 : 4;
    const Index inputs =
        impl_->is_product ? std::ssize(input) / shape.in_channels : shape.batch * shape.height * shape.width;
    const Index outputs = impl_->is_product ? inputs : shape.out_pixels();
    require(std::ssize(input) == inputs * shape.in_channels, "the input should have ",
            inputs * shape.in_channels, " bytes, not ", input.size());
    const Index output_bytes = checked_product({outputs, shape.out_channels, width});
    require(std::ssize(output) == output_bytes, "the output should have ", output_bytes, " bytes, not ",
            output.size());
    require(reinterpret_cast<std::uintptr_t>(output.data()) % width == 0,
            "the output is not aligned to its elements");
    constexpr std::less<> before;
    require(!before(input.data(), output.data() + output.size()) ||
                !before(output.data(), input.data() + input.size()),
            "the output overlaps the input");

    const FlushDenormals flush;
    if (are_tiny_scales(impl_->scales)) keep_denormals();
    // A product runs as many rows at a time as it was made for.
    for_each_block({0, outputs}, shape.out_pixels(), [&](Range rows) {
      args.input = input.data() + rows.begin * shape.in_channels;
      args.output = output.data() + rows.begin * shape.out_channels * width;
      if (impl_->is_product) args.region.band = Band{0, {0, rows.size()}};
      impl_->convolution->run(args, impl_->workers);
    });
  });
}

std::string QuantizedLayer::algorithm() const { return impl_->convolution->algorithm(); }
std::size_t QuantizedLayer::packed_bytes() const { return impl_->convolution->packed_bytes(); }
std::size_t QuantizedLayer::workspace_bytes() const { return impl_->convolution->workspace_bytes(); }

}  // namespace tilefold
