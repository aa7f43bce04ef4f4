#include "ops/engines/strided_copy.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

bool lies_at(const Value& value, const Value& whole, const View& part) {
  return value.root != no_value && value.root == whole.root && value.offset == whole.offset + part.offset &&
         value.strides == part.strides;
}

}  // namespace

Kernel concatenate(OpContext& op) {
  const Value& first = op.input(0);
  const std::size_t axis = resolve_axis(op.integer("axis"), first.rank());
  Shape shape = first.shape;
  for (std::size_t index = 1; index < op.input_count(); ++index) {
    const Value& input = op.input(index);
    Shape expected = first.shape;
    if (input.rank() == first.rank()) expected[axis] = input.shape[axis];
    require(input.shape == expected && input.type == first.type, "cannot join ", first.type, " ", first.shape,
            " and ", input.type, " ", input.shape, " along axis ", axis);
    shape[axis] = checked_product({shape[axis] + input.shape[axis]});
  }
  op.set_output(first.type, shape);
  op.traits.kind = kind::Concat{axis};
  if (op.shapes_only()) return {};

  const Value& whole = op.output();
  std::vector<std::pair<std::size_t, StridedCopy>> copies;
  Index start = 0;
  for (std::size_t index = 0; index < op.input_count(); ++index) {
    const Value& input = op.input(index);
    const View part{input.shape, whole.strides, start * whole.strides[axis]};
    if (!lies_at(input, whole, part))
      copies.emplace_back(index, StridedCopy(op.input_view(index), part, whole.type));
    start += input.shape[axis];
  }
  if (copies.empty()) return {};
  return [copies = std::move(copies)](const RunContext& run) {
    for (const auto& [index, copy] : copies) copy.run(run.inputs[index], run.outputs[0], run);
  };
}

}  // namespace tilefold::ops
