#include <algorithm>
#include <cmath>

#include "ops/engines/broadcast.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {

Kernel batch_normalization(OpContext& op) {
  const Value& input = op.float_input(0);
  const double epsilon = op.real("epsilon", 1e-5F);
  op.ignore("momentum");
  op.ignore("is_test");
  require(!op.flag("training_mode") && op.output_count() == 1, "training mode is not supported");
  const bool per_channel = op.opset() >= 9 || op.flag("spatial", true);
  require(input.rank() >= 1, "the input must not be a scalar");
  op.set_output(input.type, input.shape);

  Shape shape(input.shape.begin() + 1, input.shape.end());
  if (per_channel && !shape.empty()) std::fill(shape.begin() + 1, shape.end(), 1);
  const auto count = static_cast<std::size_t>(checked_product(shape));
  const auto parameter = [&](std::size_t index) {
    const Value& value = op.input(index);
    if (static_cast<std::size_t>(value.count()) != count) {
      fail("input ", quote(value.name), " must have ", count, " elements, but is ", value.shape);
    }
    return op.constant_reals(index);
  };
  const std::vector<double> gain = parameter(1);
  const std::vector<double> bias = parameter(2);
  const std::vector<double> mean = parameter(3);
  const std::vector<double> variance = parameter(4);

  std::vector<float> scale(count);
  std::vector<float> shift(count);
  for (std::size_t i = 0; i < count; ++i) {
    const double factor = gain[i] / std::sqrt(variance[i] + epsilon);
    scale[i] = static_cast<float>(factor);
    shift[i] = static_cast<float>(bias[i] - mean[i] * factor);
  }
  const std::size_t first = op.input_count();
  return Broadcast(op, 1).compute(
      {{BinaryOp::multiply, {0}, {first}}, {BinaryOp::add, {0, true}, {first + 1}}},
      {Tensor::own(shape, std::move(scale)), Tensor::own(shape, std::move(shift))});
}

}  // namespace tilefold::ops
