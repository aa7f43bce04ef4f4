// Convolutions and matrix products of 8-bit values.
#include <algorithm>

#include "conv/algorithms.hpp"
#include "conv/integer/volume.hpp"
#include "core/bytes.hpp"
#include "core/denormals.hpp"
#include "core/scales.hpp"
#include "gemm/integer/gemm.hpp"
#include "ops/conv_layer.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/engines/staging.hpp"
#include "ops/environment.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {
namespace {

/// Where an operator has its zero points.
struct ZeroInputs {
  std::size_t x;
  std::size_t weights;
};
constexpr ZeroInputs plain_zeros{2, 3};
constexpr ZeroInputs scaled_zeros{scaled_input::x_zero, scaled_input::weight_zeros};

void check_types(const OpContext& op, ZeroInputs zeros) {
  for (const auto& [data, zero] : {std::pair{0U, zeros.x}, {1U, zeros.weights}}) {
    const Value& operand = op.input(data);
    require(is_byte(operand.type), "input ", quote(operand.name), " must be uint8 or int8, not ",
            operand.type);
    require(!op.has_input(zero) || op.input(zero).type == operand.type, "the zero point of ",
            quote(operand.name), " must be ", operand.type);
  }
}

bool has_one_zero(const OpContext& op, std::size_t index) {
  return !op.has_input(index) || op.input(index).count() == 1;
}

/// One for each output channel.
std::vector<std::int32_t> weight_zeros(const OpContext& op, ZeroInputs zeros, Index channels) {
  std::vector<double> given =
      op.has_input(zeros.weights) ? op.constant_reals(zeros.weights) : std::vector{0.0};
  if (given.size() == 1) given = std::vector(static_cast<std::size_t>(channels), given[0]);
  require(std::ssize(given) == channels, "the weights must have 1 or ", channels, " zero points");
  return {given.begin(), given.end()};
}

Weights weights_of(const OpContext& op, std::span<const std::int32_t> zero_points) {
  const Value& value = op.input(1);
  return {.data = op.constant(1).bytes().data(),
          .cache = value.weight_id != 0 ? op.environment().cache() : nullptr,
          .id = value.weight_id,
          .type = value.type,
          .zero_points = zero_points};
}

std::vector<double> bias_of(const OpContext& op, bool scaled) {
  return scaled && op.has_input(scaled_input::bias) ? op.constant_reals(scaled_input::bias)
                                                    : std::vector<double>{};
}

/// The input's zero point and the scales may be computed, and so are read in each run.
auto scaling_binder(const OpContext& op, bool scaled) {
  const Fusion& fusion = op.node().fusion;
  const std::size_t zero = (scaled ? scaled_zeros : plain_zeros).x;
  const auto scale_count = static_cast<std::size_t>(scaled ? op.input(scaled_input::scales).count() : 0);
  return [=, has_zero = op.has_input(zero), type = op.input(0).type, factors = fusion.scale,
          quantization = fusion.quantized_output, table = fusion.table](const RunContext& run) {
    const float* scales = scaled ? run.input(scaled_input::scales) : nullptr;
    if (are_tiny_scales({scales, scale_count})) keep_denormals();
    return IntegerScaling{.input_zero = has_zero ? byte_value(*run.input<std::uint8_t>(zero), type) : 0,
                          .scales = scales,
                          .scale_step = scale_count > 1 ? 1 : 0,
                          .factors = factors.empty() ? nullptr : factors.data(),
                          .quantization = quantization,
                          .table = table.empty() ? nullptr : table.data()};
  };
}

bool is_faster_in_float(const OpContext& op, const ConvShape& shape) {
  // An integer depthwise layer can always use the float kernel as it is.
  if (shape.groups > 1 && shape.group_inputs() == 1) return false;
  Environment& environment = *op.environment().for_layers;
  const ConvProblem problem{shape, channels_last_strides(shape, shape.in_channels)};
  const ConvProblem on_bytes{.shape = shape, .input = problem.input, .type = op.input(0).type};
  const double integer = make_integer_convolution(*environment.backend().kernels, on_bytes)->cycles();
  constexpr double cycles_to_convert = 0.4;
  const auto converted = static_cast<double>(op.input(0).count() + shape.out_pixels() * shape.out_channels);
  return environment.conv_planner().least_cycles(problem) + cycles_to_convert * converted < integer;
}

/// Sets the output.
IntegerVolume read_volume(OpContext& op, DataType output_type) {
  const Value& input = op.input(0);
  const Shape& filter = op.input(1).shape;
  require(input.rank() == 5, ErrorCode::unsupported, "the input is ", input.shape,
          ", and only 1 to 3 spatial axes are supported");
  require(filter.size() == 5 && op.input(1).count() > 0, "weights of ", filter, " do not suit an input of ",
          input.shape);
  const Shape kernel(filter.begin() + 2, filter.end());
  require(op.integers("kernel_shape").value_or(kernel) == kernel,
          "attribute 'kernel_shape' does not match the weights, which are ", filter);
  const std::vector<AxisFootprint> axes = read_sliding_axes(op, kernel, false);
  const Index groups = op.integer("group", 1);
  require(groups > 0 && filter[0] % groups == 0, "attribute 'group' does not divide the ", filter[0],
          " output channels");
  require(checked_product({filter[1], groups}) == input.shape[1], "the input has ", input.shape[1],
          " channels, but the weights take ", filter[1] * groups);
  op.set_output(output_type, {input.shape[0], filter[0], axes[0].outputs, axes[1].outputs, axes[2].outputs});
  return {.slice = {input.shape[0], axes[1].inputs, axes[2].inputs, input.shape[1], filter[0], groups,
                    axes[1].window, axes[2].window},
          .z = axes[0],
          .pixel_stride = op.shapes_only() ? 0 : required_pixel_stride(input),
          .type = input.type};
}

Kernel convolve_volume(OpContext& op, bool scaled) {
  IntegerVolume volume = read_volume(op, scaled ? DataType::float32 : DataType::int32);
  const Index channels = volume.slice.out_channels;
  const std::vector zero_points = weight_zeros(op, scaled ? scaled_zeros : plain_zeros, channels);
  const Weights weights = weights_of(op, zero_points);
  op.traits.kind = kind::IntegerLayer{};
  if (op.shapes_only()) return {};

  const KernelTable& kernels = *op.environment().backend().kernels;
  volume.small_weights = has_small_weights(kernels, weights, volume.slice, volume.z.window.size);
  const std::shared_ptr convolution = make_integer_volume(kernels, volume);
  convolution->prepare(weights);
  op.info = {convolution->workspace_bytes(), convolution->packed_bytes(), convolution->algorithm(),
             volume.slice.flops() * static_cast<double>(volume.z.outputs) *
                 static_cast<double>(volume.z.window.size)};
  return
      [convolution, output_stride = required_pixel_stride(op.output()), scaling = scaling_binder(op, scaled),
       epilogue = FusedEpilogue(op.node().fusion, bias_of(op, scaled), residual_pixel_stride(op))](
          const RunContext& run) {
        convolution->run({.input = run.inputs[0],
                          .output = run.outputs[0],
                          .output_stride = output_stride,
                          .epilogue = epilogue.bind(run),
                          .scaling = scaling(run)},
                         run.workers);
      };
}

Kernel convolve(OpContext& op, bool scaled) {
  const ZeroInputs zeros = scaled ? scaled_zeros : plain_zeros;
  check_types(op, zeros);
  require(has_one_zero(op, zeros.x), "the input must have one zero point");
  op.traits.fusable = {.channel_axis = 1, .quantized_output = scaled};
  op.traits.packed_inputs = {1};
  if (op.input(0).rank() > 4) return convolve_volume(op, scaled);

  const ConvShape shape = read_conv_shape(op, scaled ? DataType::float32 : DataType::int32);
  const std::vector zero_points = weight_zeros(op, zeros, shape.out_channels);
  const Weights weights = weights_of(op, zero_points);
  op.traits.reads_any_layout = reads_any_layout(shape);
  if (op.shapes_only()) {
    op.traits.kind =
        kind::IntegerLayer{scaled && op.environment().options().allow_float && is_faster_in_float(op, shape)};
    return {};
  }
  const KernelTable& kernels = *op.environment().backend().kernels;
  ConvProblem problem{.shape = shape, .input = image_strides(op.input(0), shape), .type = op.input(0).type};
  set_weight_traits(problem, kernels, weights);
  auto convolution = make_integer_convolution(kernels, problem);
  convolution->prepare(weights);
  return [layer = std::make_shared<const ConvLayer>(op, problem, weights, std::move(convolution),
                                                    bias_of(op, scaled)),
          scaling = scaling_binder(op, scaled)](const RunContext& run) {
    ConvArgs args = layer->bind(run);
    args.scaling = scaling(run);
    layer->convolution->run(args, run.workers);
  };
}

/// All rows of A meet one matrix of weights.
Kernel multiply_by_weights(OpContext& op, bool scaled) {
  const Value& a = op.input(0);
  const Shape& b = op.input(1).shape;
  const bool transposed = scaled && op.parameters<IntegerParameters>().outputs_first;
  require(a.rank() > 0 && a.shape.back() == b[transposed ? 1 : 0], "cannot multiply ", a.shape, " by ", b);
  const GemmShape shape{count_between(a.shape, 0, a.rank() - 1), b[transposed ? 0 : 1], a.shape.back()};
  Shape result = a.shape;
  result.back() = shape.n;
  op.set_output(scaled ? DataType::float32 : DataType::int32, result);
  const std::vector zero_points = weight_zeros(op, scaled ? scaled_zeros : plain_zeros, shape.n);
  const Weights weights = weights_of(op, zero_points);
  op.traits.kind = kind::IntegerLayer{};
  op.traits.fusable = {.channel_axis = result.size() - 1, .quantized_output = scaled};
  op.traits.packed_inputs = {1};
  if (op.shapes_only()) return {};

  const KernelTable& kernels = *op.environment().backend().kernels;
  const Index output_stride = transposed ? shape.k : 1;
  const Index input_stride = transposed ? 1 : shape.n;
  const bool small_weights =
      has_fast_paths && has_small_weights(kernels, weights, {shape.n, shape.k}, output_stride, input_stride);
  const auto product = std::make_shared<IntegerGemm>(kernels, shape, a.type, small_weights);
  product->panels().pack(weights, output_stride, input_stride);
  op.info = {product->workspace_bytes(), product->panels().bytes(), IntegerGemm::algorithm(),
             2 * static_cast<double>(shape.m) * static_cast<double>(op.input(1).count())};
  return [=, epilogue = FusedEpilogue(op.node().fusion, bias_of(op, scaled), shape.n),
          scaling = scaling_binder(op, scaled)](const RunContext& run) {
    product->multiply(shape.m, run.input<std::uint8_t>(0), shape.k,
                      {run.outputs[0], shape.n, epilogue.bind(run), scaling(run)}, run.workers);
  };
}

/// One operand of a stack of products, less its zero points.
class Factor {
 public:
  /// A vector of zero points runs along the rows of A, and along the columns of B.
  Factor(const OpContext& op, std::size_t index) : index_(index), type_(op.input(index).type) {
    shape_ = op.input(index).shape;
    require(!shape_.empty(), "cannot multiply a scalar");
    if (shape_.size() == 1) shape_.insert(index == 0 ? shape_.begin() : shape_.end(), 1);
    if (!op.has_input(index + 2)) return;
    zeros_ = op.input(index + 2).shape;
    if (index == 0 && zeros_->size() == 1) zeros_->push_back(1);
    require(broadcast_shape(*zeros_, shape_) == shape_, "zero points of ", *zeros_, " do not suit ", shape_);
  }

  [[nodiscard]] Shape batch() const { return {shape_.begin(), shape_.end() - 2}; }
  [[nodiscard]] Index rows() const { return shape_[shape_.size() - 2]; }
  [[nodiscard]] Index columns() const { return shape_.back(); }

  void spread_over(Shape batch) {
    batch.insert(batch.end(), {rows(), columns()});
    strides_ = broadcast_strides(planar_view(shape_), batch);
    zero_strides_ = broadcast_strides(planar_view(zeros_.value_or(Shape{})), batch);
    shape_ = std::move(batch);
  }

  /// Writes one matrix of the stack.
  void read(const RunContext& run, Index matrix, std::int32_t* to) const {
    Index at = 0;
    Index zero_at = 0;
    const std::size_t last = shape_.size() - 1;
    for (std::size_t axis = last - 1; axis-- > 0; matrix /= shape_[axis]) {
      at += matrix % shape_[axis] * strides_[axis];
      zero_at += matrix % shape_[axis] * zero_strides_[axis];
    }
    const auto element = [&](std::size_t input, Index offset) {
      return byte_value(run.input<std::uint8_t>(input)[offset], type_);
    };
    for (Index i = 0; i < rows(); ++i) {
      for (Index j = 0; j < columns(); ++j) {
        const Index zero = zero_at + i * zero_strides_[last - 1] + j * zero_strides_[last];
        *to++ = element(index_, at + i * columns() + j) - (zeros_ ? element(index_ + 2, zero) : 0);
      }
    }
  }

 private:
  std::size_t index_;
  DataType type_;
  Shape shape_;
  std::optional<Shape> zeros_;
  Strides strides_;
  Strides zero_strides_;
};

/// Computed or stacked weights with a zero point for each row or column are rare, and take a plain loop.
Kernel multiply_stacks(OpContext& op) {
  Factor a(op, 0);
  Factor b(op, 1);
  require(a.columns() == b.rows(), "cannot multiply ", op.input(0).shape, " by ", op.input(1).shape);
  const Shape batch = broadcast_shape(a.batch(), b.batch());
  Shape result = batch;
  if (op.input(0).rank() > 1) result.push_back(a.rows());
  if (op.input(1).rank() > 1) result.push_back(b.columns());
  op.set_output(DataType::int32, result);
  if (op.shapes_only()) return {};

  a.spread_over(batch);
  b.spread_over(batch);
  const GemmShape shape{a.rows(), b.columns(), a.columns()};
  const Scratch<std::int32_t> a_copy(op, checked_product({shape.m, shape.k}));
  const Scratch<std::int32_t> b_copy(op, checked_product({shape.k, shape.n}));
  return [=, count = checked_product(batch)](const RunContext& run) {
    auto* c = run.output<std::uint32_t>();
    std::fill_n(c, count * shape.m * shape.n, 0);
    for (Index matrix = 0; matrix < count; ++matrix) {
      a.read(run, matrix, a_copy.data(run));
      b.read(run, matrix, b_copy.data(run));
      for (Index i = 0; i < shape.m; ++i, c += shape.n) {
        for (Index p = 0; p < shape.k; ++p) {
          const std::int32_t factor = a_copy.data(run)[i * shape.k + p];
          const std::int32_t* row = b_copy.data(run) + p * shape.n;
          for (Index j = 0; j < shape.n; ++j) c[j] += static_cast<std::uint32_t>(factor * row[j]);
        }
      }
    }
  };
}

}  // namespace

Kernel conv_integer(OpContext& op) { return convolve(op, false); }
Kernel scaled_conv_integer(OpContext& op) { return convolve(op, true); }

Kernel matmul_integer(OpContext& op) {
  check_types(op, plain_zeros);
  const Value& b = op.input(1);
  const bool has_weights = b.constant && b.rank() == 2 && b.count() > 0 &&
                           (!op.has_input(3) || (op.input(3).constant && op.input(3).rank() <= 1));
  if (has_weights && has_one_zero(op, 2)) return multiply_by_weights(op, false);
  const bool is_plain =
      has_one_zero(op, 2) && has_one_zero(op, 3) && op.input(0).rank() > 1 && b.rank() > 1 && b.count() > 0;
  return has_fast_bytes && is_plain ? byte_matmul(op) : multiply_stacks(op);
}

Kernel scaled_matmul_integer(OpContext& op) { return multiply_by_weights(op, true); }

}  // namespace tilefold::ops
