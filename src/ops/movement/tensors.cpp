// Operators that make, join and index tensors of any type.
#include <algorithm>
#include <cstring>

#include "ops/engines/convert.hpp"
#include "ops/engines/staging.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

bool lies_at(const Value& value, const Value& whole, const View& part) {
  return value.root != no_value && value.root == whole.root && value.offset == whole.offset + part.offset &&
         value.strides == part.strides;
}

Kernel gather_rows(OpContext& op, std::size_t axis) {
  const Value& data = op.input(0);
  const Index size = data.shape[axis];
  const Index count = op.input(1).count();
  const Index rows = count_between(data.shape, 0, axis) * count;
  const auto row_bytes =
      static_cast<std::size_t>(count_between(data.shape, axis + 1, data.rank())) * size_of(data.type);
  op.info.scratch_bytes = static_cast<std::size_t>(count) * sizeof(std::int64_t);
  return [=, index_type = op.input(1).type](const RunContext& run) {
    auto* indices = run.workers.scratch<std::int64_t>(0);
    widen<std::int64_t>(index_type, run.inputs[1], 1, {indices, static_cast<std::size_t>(count)});
    for (Index i = 0; i < count; ++i) indices[i] = checked_index(indices[i], size);
    run.workers.parallel_for(rows, 10 + static_cast<double>(row_bytes) / 8, [&](Range share, int) {
      Index outer = share.begin / count;
      for (Index row = share.begin; row < share.end; ++row) {
        if (row == (outer + 1) * count) ++outer;
        const Index source = outer * size + static_cast<Index>(indices[row - outer * count]);
        std::memcpy(element_at(run.outputs[0], row, row_bytes), element_at(run.inputs[0], source, row_bytes),
                    row_bytes);
      }
    });
  };
}

}  // namespace

Kernel constant(OpContext& op) {
  for (const char* name : {"value", "value_float", "value_floats", "value_int", "value_ints"}) {
    if (std::optional<Tensor> value = op.tensor(name)) {
      op.set_constant(std::move(*value));
      return {};
    }
  }
  op.check_attributes_read();
  fail("attribute 'value' is missing");
}

Kernel constant_of_shape(OpContext& op) {
  const Tensor value = op.tensor("value").value_or(Tensor::own<float>({}, {0}));
  require(checked_product(value.shape()) == 1, "attribute 'value' must have one element");
  const Shape shape = op.constant_integers(0);
  op.set_output(value.type(), shape);
  if (op.shapes_only()) return {};
  const StridedCopy fill({shape, Strides(shape.size())}, planar_view(shape), value.type());
  return [=](const RunContext& run) { fill.run(value.bytes().data(), run.outputs[0], run); };
}

Kernel shape(OpContext& op) {
  const Shape& sizes = op.input(0).shape;
  const Index rank = std::ssize(sizes);
  const auto bound = [&](std::string_view name, Index otherwise) {
    const Index axis = op.opset() >= 15 ? op.integer(name, otherwise) : otherwise;
    return std::clamp<Index>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const Index start = bound("start", 0);
  const Index end = std::max(start, bound("end", rank));
  op.set_constant(
      Tensor::own({end - start}, std::vector<std::int64_t>(sizes.begin() + start, sizes.begin() + end)));
  return {};
}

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

Kernel gather(OpContext& op) {
  const Value& data = op.input(0);
  const Value& indices = op.input(1);
  require(indices.type == DataType::int64 || indices.type == DataType::int32,
          "the indices must be int64 or int32, not ", indices.type);
  const std::size_t axis = resolve_axis(op.integer("axis", 0), data.rank());
  Shape shape = data.shape;
  shape.insert(shape.erase(shape.begin() + static_cast<Index>(axis)), indices.shape.begin(),
               indices.shape.end());
  op.set_output(data.type, shape);

  if (indices.constant && indices.count() == 1) {
    View view = op.input_view(0);
    view.offset = checked_index(op.constant_integers(1)[0], data.shape[axis]) * view.strides[axis];
    view.shape[axis] = 1;
    return copy_views(op, {view});
  }
  return op.shapes_only() ? Kernel() : gather_rows(op, axis);
}

}  // namespace tilefold::ops
