#include "ops/engines/broadcast.hpp"

#include <utility>

#include "ops/engines/formula_kernel.hpp"

namespace tilefold {

Broadcast::Broadcast(OpContext& op, std::size_t count, std::optional<std::size_t> second_axis) : op_(op) {
  for (std::size_t index = 0; index < count; ++index) views_.push_back(op.input_view(index));
  while (second_axis && *second_axis + views_[1].rank() < views_[0].rank()) {
    views_[1].shape.push_back(1);
    views_[1].strides.push_back(0);
    realigned_ = true;
  }
  for (const View& view : views_) shape_ = broadcast_shape(shape_, view.shape);
}

DataType Broadcast::common_type(std::size_t first) const {
  const DataType type = op_.input(first).type;
  for (std::size_t index = first + 1; index < views_.size(); ++index) {
    require(op_.input(index).type == type, "its inputs mix ", type, " and ", op_.input(index).type);
  }
  return type;
}

Loops Broadcast::loops_over(const std::vector<View>& views) {
  const Value& output = op_.output();
  const std::optional<PixelAxes> axes = PixelAxes::of(output);
  for (std::size_t index = 0; axes && index < views_.size(); ++index) {
    const View& input = op_.input(index);
    if (input.rank() == output.rank() && input.shape[0] == output.shape[0] &&
        input.height() == output.height() && input.shape.back() == output.shape.back())
      op_.set_footprint(index, pixelwise_footprint(output));
  }
  std::vector<Strides> strides{output.strides};
  for (const View& view : views) strides.push_back(broadcast_strides(view, shape_));
  return {shape_, strides, axes};
}

Kernel Broadcast::compute(Formula formula, std::vector<Tensor> constants) {
  op_.set_output(DataType::float32, shape_);
  if (op_.shapes_only()) {
    if (!realigned_) op_.traits.kind = kind::Elementwise{std::move(formula), std::move(constants)};
    return {};
  }
  std::vector<View> views = views_;
  views.resize(op_.input_count());
  for (const Tensor& constant : constants) views.push_back(planar_view(constant.shape()));
  return formula_kernel(op_, std::move(formula), std::move(constants), loops_over(views), op_.node().fusion);
}

Kernel Broadcast::map_rows(DataType output_type, RowMap map) {
  op_.set_output(output_type, shape_);
  if (op_.shapes_only()) return {};
  return row_kernel(op_, std::move(map), loops_over(views_));
}

Kernel Broadcast::map_rows(DataType output_type, DataType input_type, DataType result_type,
                           SharedFunction<void(const Rows&)> function, double cycles) {
  return map_rows(output_type,
                  {std::vector(views_.size(), input_type), result_type, std::move(function), cycles});
}

Broadcast two_inputs(OpContext& op) {
  if (op.opset() >= 7) return {op, 2};
  op.ignore("broadcast");
  if (!op.has_attribute("axis")) return {op, 2};
  return {op, 2, resolve_axis(op.integer("axis"), op.input(0).rank())};
}

Kernel fused_formula(OpContext& op) { return Broadcast(op, op.input_count()).compute(op.node().formula); }

}  // namespace tilefold
