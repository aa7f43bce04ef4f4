// Operators that make tensors: constants, shapes, ranges, diagonals, triangles and one-hot codes.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/ranges.hpp"
#include "ops/engines/combine.hpp"
#include "ops/engines/copy_elements.hpp"
#include "ops/engines/staging.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

double steps_between(double start, double limit, double delta) { return std::ceil((limit - start) / delta); }

/// Exact for any count that could be stored, where the difference of two doubles would not be.
double steps_between(std::int64_t start, std::int64_t limit, std::int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const std::uint64_t distance =
      delta > 0 ? wrapping(limit) - wrapping(start) : wrapping(start) - wrapping(limit);
  const std::uint64_t steps = (distance - 1) / (delta > 0 ? wrapping(delta) : 0 - wrapping(delta)) + 1;
  return static_cast<double>(steps);
}

template <class Wide>
Kernel range_of(OpContext& op) {
  const auto scalar = [&](std::size_t index) {
    const DataType type = scalar_input(op, index).type;
    require(type == op.input(0).type, "its inputs mix ", op.input(0).type, " and ", type);
    return elements_of<Wide>(op.constant(index))[0];
  };
  const Wide start = scalar(0);
  const Wide delta = scalar(2);
  require(delta != 0, "'delta' is 0");
  const double steps = std::max(steps_between(start, scalar(1), delta), 0.0);
  require(steps <= static_cast<double>(max_size), "the range is too long, or is not a number");
  const auto count = static_cast<Index>(steps);
  op.set_output(op.input(0).type, {count});
  if (op.shapes_only()) return {};
  return [=, output = Sink<Wide>(op)](const RunContext& run) {
    Wide* y = output.data(run);
    for (Index i = 0; i < count; ++i)
      y[i] = wrapping_sum(start, wrapping_product(static_cast<Wide>(i), delta));
    output.commit(run);
  };
}

Kernel filled_with(OpContext& op, const Shape& shape, const Tensor& value) {
  op.set_output(value.type(), shape);
  if (op.shapes_only()) return {};
  const StridedCopy fill({shape, Strides(shape.size())}, planar_view(shape), value.type());
  return [=](const RunContext& run) { fill.run(value.bytes().data(), run.outputs[0], run); };
}

}  // namespace

Kernel constant(OpContext& op) {
  for (const char* name :
       {"value", "value_float", "value_floats", "value_int", "value_ints", "sparse_value"}) {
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
  return filled_with(op, op.constant_integers(0), value);
}

/// ONNX has withdrawn it, but old exports of recurrent layers make their first states with it.
Kernel constant_fill(OpContext& op) {
  const DataType type = type_attribute(op, "dtype", DataType::float32);
  const bool holds_shape = op.flag("input_as_shape");
  require(op.has_input(0) != op.has_attribute("shape"),
          "exactly one of an input and attribute 'shape' must be given");
  Shape shape = op.integers("shape").value_or(Shape{});
  if (op.has_input(0)) shape = holds_shape ? op.constant_integers(0) : op.input(0).shape;
  for (const Index size : op.integers("extra_shape").value_or(Shape{})) shape.push_back(size);
  return filled_with(op, shape, scalar_of(type, op.real("value", 0)));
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

Kernel size(OpContext& op) {
  op.set_constant(Tensor::own<std::int64_t>({}, {op.input(0).count()}));
  return {};
}

Kernel range(OpContext& op) {
  op.ignore("stash_type");  // a minimum precision, which double always meets
  return is_floating(op.input(0).type) ? range_of<double>(op) : range_of<std::int64_t>(op);
}

Kernel eye_like(OpContext& op) {
  const Value& input = op.input(0);
  require_rank(input, 2, 2);
  const Tensor one = scalar_of(type_attribute(op, "dtype", input.type), 1);
  const Index diagonal = op.integer("k", 0);
  op.set_output(one.type(), input.shape);
  if (op.shapes_only()) return {};
  return [=, rows = input.shape[0], columns = input.shape[1],
          bytes = op.output().byte_size()](const RunContext& run) {
    std::memset(run.outputs[0], 0, bytes);
    for (Index row = std::max<Index>(-diagonal, 0); row < std::min(rows, columns - diagonal); ++row) {
      copy_to(one.bytes(), element_at(run.outputs[0], row * columns + row + diagonal, one.bytes().size()));
    }
  };
}

Kernel trilu(OpContext& op) {
  const Value& input = op.input(0);
  require_rank(input, 2);
  const bool upper = op.flag("upper", true);
  op.set_output(input.type, input.shape);
  const Index diagonal = op.has_input(1) ? constant_integer(op, 1) : 0;
  if (op.shapes_only()) return {};
  return [=, rows = Lines(input.shape, input.rank() - 2), width = size_of(input.type),
          bytes = input.byte_size()](const RunContext& run) {
    std::memcpy(run.outputs[0], run.inputs[0], bytes);
    for (Index row = 0; row < rows.outer * rows.size; ++row) {
      const Index edge = std::clamp<Index>(row % rows.size + diagonal + (upper ? 0 : 1), 0, rows.inner);
      const Range cleared = upper ? Range{0, edge} : Range{edge, rows.inner};
      std::memset(element_at(run.outputs[0], row * rows.inner + cleared.begin, width), 0,
                  static_cast<std::size_t>(cleared.size()) * width);
    }
  };
}

Kernel one_hot(OpContext& op) {
  const Value& values = op.input(2);
  require_shape(values, {2});
  Shape shape = op.input(0).shape;
  const std::size_t axis = resolve_axis(op.integer("axis", -1), shape.size() + 1);
  scalar_input(op, 1);
  const double depth = op.constant_reals(1)[0];
  require(depth >= 0 && depth <= static_cast<double>(max_size), "'depth' cannot be ", depth);
  shape.insert(shape.begin() + static_cast<Index>(axis), static_cast<Index>(depth));
  op.set_output(values.type, shape);
  if (op.shapes_only()) return {};

  const Lines lines(shape, axis);
  const Index lowest = op.opset() >= 11 ? -lines.size : 0;
  return [=, source = Source<double>(op, 0), width = size_of(values.type)](const RunContext& run) {
    copy_line(width, run.inputs[2], 0, run.outputs[0], 1, lines.count() * lines.size);
    const double* indices = source.read(run);
    for (Index line = 0; line < lines.count(); ++line) {
      // An index out of range is no error: its line keeps the off value.
      const double index = std::trunc(indices[line]);
      if (index >= static_cast<double>(lowest) && index < static_cast<double>(lines.size)) {
        const Index hot =
            lines.start(line) + checked_index(static_cast<Index>(index), lines.size) * lines.inner;
        std::memcpy(element_at(run.outputs[0], hot, width), element_at(run.inputs[2], 1, width), width);
      }
    }
  };
}

}  // namespace tilefold::ops
