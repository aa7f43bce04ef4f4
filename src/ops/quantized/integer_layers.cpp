// Convolutions and matrix products of 8-bit values.
#include <algorithm>

#include "conv/integer/direct.hpp"
#include "ops/engines/fused_epilogue.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/engines/staging.hpp"
#include "ops/environment.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {
namespace {

using Layer = std::shared_ptr<const IntegerConvolution>;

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

/// The zero points of a constant input; 0 if it is omitted.
std::vector<std::int32_t> zeros_of(const OpContext& op, std::size_t index) {
  if (!op.has_input(index)) return {0};
  const std::vector<double> numbers = op.constant_reals(index);
  return {numbers.begin(), numbers.end()};
}

/// The layer's input 1, with all but its strides.
IntegerWeights weights_of(const OpContext& op, ZeroInputs zeros, Index channels) {
  const Value& value = op.input(1);
  IntegerWeights weights{
      .data = reinterpret_cast<const std::uint8_t*>(op.constant(1).bytes().data()),
      .type = value.type,
      .zero_points = zeros_of(op, zeros.weights),
      .cached = {.cache = value.weight_id != 0 ? op.environment().cache() : nullptr, .id = value.weight_id}};
  if (weights.zero_points.size() == 1)
    weights.zero_points = std::vector(static_cast<std::size_t>(channels), weights.zero_points[0]);
  require(std::ssize(weights.zero_points) == channels, "the weights must have 1 or ", channels,
          " zero points");
  return weights;
}

Layer prepare_layer(OpContext& op, const IntegerProblem& problem, const IntegerWeights& weights) {
  auto layer = make_integer_convolution(*op.environment().backend().kernels, problem);
  layer->prepare(weights);
  op.info = {layer->workspace_bytes(), layer->packed_bytes(), layer->algorithm(), problem.shape.flops()};
  return layer;
}

/// `stride_of` gives the distance between the pixels or rows of the output, and of a residual.
Kernel layer_kernel(OpContext& op, const IntegerProblem& problem, const IntegerWeights& weights, bool scaled,
                    Index (*stride_of)(const Value&)) {
  const Fusion& fusion = op.node().fusion;
  std::vector<double> bias;
  if (scaled && op.has_input(scaled_input::bias)) bias = op.constant_reals(scaled_input::bias);
  const FusedEpilogue epilogue(fusion, bias,
                               fusion.residual_input ? stride_of(op.input(*fusion.residual_input)) : 0);
  const IntegerArgs fixed{.output_stride = stride_of(op.output()),
                          .scale_step = scaled && op.input(scaled_input::scales).count() > 1 ? 1 : 0,
                          .quantization = fusion.quantized_output};
  const std::size_t zero = (scaled ? scaled_zeros : plain_zeros).x;
  return [=, layer = prepare_layer(op, problem, weights), factors = fusion.scale,
          has_zero = op.has_input(zero), type = problem.input_type](const RunContext& run) {
    IntegerArgs args = fixed;
    args.input = run.input<std::uint8_t>(0);
    args.input_zero = has_zero ? byte_value(*run.input<std::uint8_t>(zero), type) : 0;
    args.output = run.outputs[0];
    args.scales = scaled ? run.input(scaled_input::scales) : nullptr;
    args.factors = factors.empty() ? nullptr : factors.data();
    args.epilogue = epilogue.bind(run);
    layer->run(args, run.workers);
  };
}

bool is_faster_in_float(const OpContext& op, const ConvShape& shape) {
  // An integer depthwise layer uses the float kernel as it is.
  if (shape.groups > 1 && shape.group_inputs() == 1) return false;
  Environment& environment = op.environment();
  const IntegerProblem problem{{shape, channels_last_strides(shape, shape.in_channels)}, op.input(0).type};
  const double integer = make_integer_convolution(*environment.backend().kernels, problem)->cycles();
  constexpr double cycles_to_convert = 0.4;
  const auto converted = static_cast<double>(op.input(0).count() + shape.out_pixels() * shape.out_channels);
  return environment.conv_planner().least_cycles(problem) + cycles_to_convert * converted < integer;
}

Kernel convolve(OpContext& op, bool scaled) {
  const ZeroInputs zeros = scaled ? scaled_zeros : plain_zeros;
  check_types(op, zeros);
  const ConvShape shape = read_conv_shape(op, scaled ? DataType::float32 : DataType::int32);
  require(has_one_zero(op, zeros.x), "the input must have one zero point");
  IntegerWeights weights = weights_of(op, zeros, shape.out_channels);
  weights.input_stride = shape.taps();
  weights.output_stride = shape.taps() * shape.group_inputs();
  op.traits.fusable = {.channel_axis = 1, .quantized_output = scaled};
  op.traits.packed_inputs = {1};
  op.traits.reads_any_layout = reads_any_layout(shape);
  if (op.shapes_only()) {
    op.traits.kind =
        kind::IntegerLayer{scaled && op.environment().options().allow_float && is_faster_in_float(op, shape)};
    return {};
  }
  const Value& input = op.input(0);
  return layer_kernel(op, {{shape, image_strides(input, shape)}, input.type}, weights, scaled,
                      required_pixel_stride);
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
  IntegerWeights weights = weights_of(op, scaled ? scaled_zeros : plain_zeros, shape.n);
  weights.output_stride = transposed ? shape.k : 1;
  weights.input_stride = transposed ? 1 : shape.n;
  op.traits.kind = kind::IntegerLayer{};
  op.traits.fusable = {.channel_axis = result.size() - 1, .quantized_output = scaled};
  op.traits.packed_inputs = {1};
  if (op.shapes_only()) return {};
  return layer_kernel(op, product_as_convolution(shape, shape.k, a.type), weights, scaled,
                      [](const Value& matrix) { return matrix.shape.back(); });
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

/// Computed or stacked weights, and zero points by row, are rare, and take a plain loop.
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
  return has_weights && has_one_zero(op, 2) ? multiply_by_weights(op, false) : multiply_stacks(op);
}

Kernel scaled_matmul_integer(OpContext& op) { return multiply_by_weights(op, true); }

}  // namespace tilefold::ops
