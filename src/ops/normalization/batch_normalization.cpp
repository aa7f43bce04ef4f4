#include <algorithm>
#include <cmath>

#include "ops/engines/broadcast.hpp"
#include "ops/normalization/group_normalization.hpp"
#include "ops/normalization/moments.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

enum BatchNormInput : std::uint8_t { gain_input = 1, bias_input, mean_input, variance_input };

/// With the statistics that the model holds, it is a formula, which a convolution can absorb.
Kernel scale_and_shift(OpContext& op, const Shape& shape, double epsilon) {
  op.set_output(op.float_input(0).type, op.input(0).shape);
  const std::vector<double> gain = op.constant_reals(gain_input);
  const std::vector<double> bias = op.constant_reals(bias_input);
  const std::vector<double> mean = op.constant_reals(mean_input);
  const std::vector<double> variance = op.constant_reals(variance_input);

  std::vector<float> scale(gain.size());
  std::vector<float> shift(gain.size());
  for (std::size_t i = 0; i < gain.size(); ++i) {
    const double factor = gain[i] / std::sqrt(variance[i] + epsilon);
    scale[i] = static_cast<float>(factor);
    shift[i] = static_cast<float>(bias[i] - mean[i] * factor);
  }
  const std::size_t first = op.input_count();
  return Broadcast(op, 1).compute(
      {{BinaryOp::multiply, {0}, {first}}, {BinaryOp::add, {0, true}, {first + 1}}},
      {Tensor::own(shape, std::move(scale)), Tensor::own(shape, std::move(shift))});
}

/// The mean or the variance: as the model holds it, and for the outputs that follow from the batch's own.
class Statistic {
 public:
  Statistic(OpContext& op, BatchNormInput input)
      : count_(op.input(input).count()),
        held_(op, input),
        running_(op, 1 + input - mean_input, count_),
        saved_(op, 3 + input - mean_input, count_) {}

  void load(const RunContext& run, double* to) const { std::copy_n(held_.read(run), count_, to); }

  void update(const RunContext& run, const double* measured, double momentum) const {
    std::transform(measured, measured + count_, held_.read(run), running_.data(run),
                   [&](double now, double held) { return held * momentum + now * (1 - momentum); });
    std::copy_n(measured, count_, saved_.data(run));
    running_.commit(run);
    saved_.commit(run);
  }

 private:
  Index count_;
  Source<double> held_;
  Sink<double> running_;
  Sink<double> saved_;
};

/// `momentum` is empty outside training mode.
Kernel normalize_channels(OpContext& op, const Shape& part, double epsilon, std::optional<double> momentum) {
  const Shape& shape = op.input(0).shape;
  return [=, moments = Moments(op, shape, part), gain = Parameter(op, gain_input, shape, part),
          bias = Parameter(op, bias_input, shape, part), mean = Statistic(op, mean_input),
          variance = Statistic(op, variance_input), source = Source<double>(op, 0),
          output = Sink<double>(op, 0, op.input(0).count())](const RunContext& run) {
    const double* x = source.read(run);
    if (momentum) {
      moments.measure(run, x);
      mean.update(run, moments.means(run), *momentum);
      variance.update(run, moments.variances(run), *momentum);
    } else {
      mean.load(run, moments.means(run));
      variance.load(run, moments.variances(run));
    }
    moments.standardize(run, x, output.data(run), epsilon);
    gain.multiply(run, output.data(run));
    bias.add(run, output.data(run));
    output.commit(run);
  };
}

/// Before opset 14, a node says so by having the outputs of training.
bool uses_batch_statistics(OpContext& op) {
  if (op.opset() >= 14) return op.flag("training_mode");
  return !op.flag("is_test") && op.output_count() > 1;
}

}  // namespace

Kernel batch_normalization(OpContext& op) {
  const Value& input = real_input(op, 0);
  const double epsilon = op.real("epsilon", 1e-5F);
  const double momentum = op.real("momentum", 0.9F);
  const bool trains = uses_batch_statistics(op);
  const bool per_channel = op.opset() >= 9 || op.flag("spatial", true);
  require(input.rank() >= 1, "the input must not be a scalar");

  Shape part(input.shape.begin() + 1, input.shape.end());
  if (per_channel && !part.empty()) std::fill(part.begin() + 1, part.end(), 1);
  const Index count = checked_product(part);
  for (std::size_t index = gain_input; index <= variance_input; ++index) {
    const Value& value = real_input(op, index);
    if (value.count() != count)
      fail("input ", quote(value.name), " must have ", count, " elements, but is ", value.shape);
  }
  if (!trains && !in_float64(op)) return scale_and_shift(op, part, epsilon);

  op.set_output(input.type, input.shape);
  const std::size_t outputs = !trains ? 1 : op.opset() >= 14 ? 3 : 5;
  bool gives_statistics = false;
  for (std::size_t index = 1; index < outputs; ++index) {
    op.set_output(op.input(mean_input).type, op.input(mean_input).shape, index);
    gives_statistics = gives_statistics || op.has_output(index);
  }
  const bool suits_vectors =
      input.type == DataType::float32 && input.rank() > 1 && per_channel && !gives_statistics;
  op.traits.layout = suits_vectors ? Layout::channels_last : Layout::planar;
  if (op.shapes_only()) return {};

  // A node whose statistics lost their readers after it was described still has planar operands.
  if (suits_vectors && pixel_stride(input) && pixel_stride(op.output()))
    return normalize_over_batch(op, epsilon);
  return normalize_channels(op, part, epsilon, trains ? std::optional(momentum) : std::nullopt);
}

}  // namespace tilefold::ops
