// Operators that only rearrange or select elements. Each describes a view of its input, and the layout pass
// decides whether anything is copied.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/ranges.hpp"
#include "graph/containers.hpp"
#include "ops/engines/staging.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

Kernel view_as(OpContext& op, const Shape& shape, View view) {
  op.set_output(op.input(0).type, shape);
  return copy_views(op, {std::move(view)});
}

Kernel reshape_to(OpContext& op, const Shape& shape) {
  const Value& input = op.input(0);
  require(checked_product(shape) == input.count(), "cannot reshape ", input.shape, " to ", shape);
  op.traits.identity = shape == input.shape;
  return view_as(op, shape, op.input_view(0));
}

/// Splits axes, which strides can always express, and reorders the parts.
Kernel shuffle(OpContext& op, const Shape& parts, const AxisOrder& order, const Shape& shape) {
  const std::optional<View> view = reshaped(op.input_view(0), parts);
  if (!view) fail("cannot split ", op.input(0).shape, " into ", parts);
  return view_as(op, shape, permuted(*view, order));
}

void narrow_axis(View& view, std::size_t axis, Index start, Index end, Index step) {
  require(step != 0, "a step is 0");
  const Index size = view.shape[axis];
  if (size == 0) return;
  if (start < 0) start += size;
  if (end < 0) end += size;
  start = std::clamp<Index>(start, 0, step > 0 ? size : size - 1);
  end = step > 0 ? std::clamp<Index>(end, 0, size) : std::clamp<Index>(end, -1, size - 1);
  view.shape[axis] = ceil_div(std::max<Index>(step > 0 ? end - start : start - end, 0), std::abs(step));
  if (view.shape[axis] > 0) view.offset += start * view.strides[axis];
  if (view.shape[axis] > 1) view.strides[axis] *= step;
}

/// The bounds are inputs from opset `since`, and attributes before.
Kernel slice_by(OpContext& op, int since) {
  View view = op.input_view(0);
  const auto starts = op.moved_integers("starts", 1, since);
  const auto ends = op.moved_integers("ends", 2, since);
  if (!starts || !ends) fail("'starts' or 'ends' is missing");
  const std::size_t count = starts->size();
  std::vector<Index> leading(count);
  std::iota(leading.begin(), leading.end(), 0);
  const AxisOrder axes = resolve_axes(op.moved_integers("axes", 3, since).value_or(leading), view.rank());
  const std::vector<Index> steps = op.has_input(4) ? op.constant_integers(4) : std::vector<Index>(count, 1);
  require(ends->size() == count && axes.size() == count && steps.size() == count,
          "'starts', 'ends', 'axes' and 'steps' differ in length");
  for (std::size_t i = 0; i < count; ++i) narrow_axis(view, axes[i], (*starts)[i], (*ends)[i], steps[i]);
  return view_as(op, view.shape, view);
}

std::vector<Index> even_split(OpContext& op, Index total) {
  const auto parts = static_cast<Index>(op.output_count());
  if (op.opset() >= 18) {
    require(op.integer("num_outputs", parts) == parts,
            "attribute 'num_outputs' is not the number of outputs");
  } else {
    require(total % parts == 0, "cannot split ", total, " into ", parts, " equal parts");
  }
  std::vector<Index> sizes(op.output_count(), ceil_div(total, parts));
  sizes.back() = total - sizes[0] * (parts - 1);
  return sizes;
}

/// The first form of Tile takes a count and an axis, which may be floats.
std::vector<Index> repeats_along_one_axis(const OpContext& op) {
  const auto whole_number = [&](std::size_t index) {
    const double value = op.constant_reals(index).at(0);
    require(std::abs(value) <= static_cast<double>(max_size), "input ", index, " cannot be ", value);
    return static_cast<Index>(value);
  };
  scalar_input(op, 1);
  scalar_input(op, 2);
  std::vector<Index> repeats(op.input(0).rank(), 1);
  repeats[resolve_axis(whole_number(2), repeats.size())] = whole_number(1);
  return repeats;
}

Index block_size(OpContext& op) {
  const Index block = op.integer("blocksize");
  require(block > 0, "attribute 'blocksize' must be positive");
  require(op.input(0).rank() == 4, "the input must have 4 axes, but is ", op.input(0).shape);
  return block;
}

}  // namespace

Kernel identity(OpContext& op) {
  if (!is_container(op.any_input(0).type)) return reshape_to(op, op.input(0).shape);
  op.set_constant(op.any_constant(0));
  return {};
}

Kernel dropout(OpContext& op) {
  for (const char* name : {"ratio", "seed", "is_test"}) op.ignore(name);
  const Value& input = op.input(0);
  if (op.has_input(2)) {
    const auto is_zero = [&](std::size_t index) {
      return op.has_input(index) && op.constant_reals(index) == std::vector{0.0};
    };
    // A constant ratio of 0 settles it, and spares waiting for a mode that comes with the run.
    const bool drops_nothing = op.has_input(1) && op.input(1).constant && is_zero(1);
    if (!drops_nothing && !is_zero(2) && !is_zero(1)) return random_dropout(op);
  }
  if (op.has_output(1)) {
    const Tensor one = scalar_of(op.opset() >= 10 ? DataType::boolean : input.type, 1);
    const std::size_t width = one.bytes().size();
    const auto mask = std::make_shared<const Buffer>(static_cast<std::size_t>(input.count()) * width);
    for (Index i = 0; i < input.count(); ++i) copy_to(one.bytes(), element_at(mask->data(), i, width));
    op.set_constant({one.type(), input.shape, {mask->data(), mask->size()}, mask}, 1);
  }
  return identity(op);
}

Kernel reshape(OpContext& op) {
  const Value& input = op.input(0);
  const bool allow_zero = op.opset() >= 14 && op.flag("allowzero");
  const std::optional<Shape> given = op.moved_integers("shape", 1, 5);
  if (!given) fail("'shape' is missing");
  Shape shape = *given;
  require(shape.size() <= max_rank, ErrorCode::over_limit, "the shape has ", shape.size(),
          " axes, and the limit is ", max_rank);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 0 || allow_zero) continue;
    require(axis < input.rank(), "cannot reshape ", input.shape, " to ", shape);
    shape[axis] = input.shape[axis];
  }
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    Shape others = shape;
    others.erase(others.begin() + (free - shape.begin()));
    const Index known = checked_product(others);
    require(known != 0 && input.count() % known == 0, "cannot reshape ", input.shape, " to ", shape);
    *free = input.count() / known;
  }
  return reshape_to(op, shape);
}

Kernel flatten(OpContext& op) {
  const Shape& shape = op.input(0).shape;
  const Index given = op.integer("axis", 1);
  const std::size_t axis = given == std::ssize(shape) ? shape.size() : resolve_axis(given, shape.size());
  return reshape_to(op, {count_between(shape, 0, axis), count_between(shape, axis, shape.size())});
}

Kernel squeeze(OpContext& op) {
  Shape shape = op.input(0).shape;
  const std::vector<Index> axes = op.moved_integers("axes", 1, 13).value_or(std::vector<Index>{});
  constexpr Index removed = -1;
  for (const std::size_t axis : resolve_axes(axes, shape.size())) {
    require(shape[axis] == 1, "cannot squeeze axis ", axis, " of ", op.input(0).shape);
    shape[axis] = removed;
  }
  std::erase(shape, axes.empty() ? 1 : removed);
  return reshape_to(op, shape);
}

Kernel unsqueeze(OpContext& op) {
  const std::optional<std::vector<Index>> axes = op.moved_integers("axes", 1, 13);
  if (!axes) fail("'axes' is missing");
  const Shape& old = op.input(0).shape;
  const AxisOrder added = resolve_axes(*axes, old.size() + axes->size());
  Shape shape(old.size() + added.size(), 1);
  for (std::size_t axis = 0, next = 0; axis < shape.size(); ++axis) {
    if (std::ranges::count(added, axis) == 0) shape[axis] = old[next++];
  }
  return reshape_to(op, shape);
}

Kernel transpose(OpContext& op) {
  const std::size_t rank = op.input(0).rank();
  AxisOrder order = planar_order(rank);
  std::ranges::reverse(order);
  if (const auto perm = op.integers("perm")) order = resolve_axes(*perm, rank);
  require(order.size() == rank, "attribute 'perm' must list ", rank, " axes");
  const View view = permuted(op.input_view(0), order);
  return view_as(op, view.shape, view);
}

Kernel slice(OpContext& op) { return slice_by(op, 10); }
Kernel dynamic_slice(OpContext& op) { return slice_by(op, 1); }

Kernel crop(OpContext& op) {
  require_rank(op.input(0), 4, 4);
  const std::vector<Index> border = op.integers("border").value_or(std::vector<Index>{});
  const std::vector<Index> sizes = op.integers("scale").value_or(std::vector<Index>{});
  require(border.size() == 4, "attribute 'border' must have 4 entries");
  require(sizes.empty() || sizes.size() == 2, "attribute 'scale' must have 2 entries");
  View view = op.input_view(0);
  for (const std::size_t i : {0U, 1U}) {
    // The borders are left, top, right and bottom, but the sizes are height and width.
    const Index size = view.shape[2 + i];
    const Index start = border[1 - i];
    const Index end = sizes.empty() ? size - border[3 - i] : start + sizes[i];
    require(start >= 0 && start <= end && end <= size, "the crop lies outside an image of ",
            op.input(0).shape);
    narrow_axis(view, 2 + i, start, end, 1);
  }
  return view_as(op, view.shape, view);
}

Kernel split(OpContext& op) {
  const View whole = op.input_view(0);
  const std::size_t axis = resolve_axis(op.integer("axis", 0), whole.rank());
  std::vector<Index> sizes = op.moved_integers("split", 1, 13).value_or(std::vector<Index>{});
  if (sizes.empty()) sizes = even_split(op, whole.shape[axis]);
  require(sizes.size() == op.output_count(), "'split' must have a size for each output");

  std::vector<View> parts;
  Index start = 0;
  for (const Index size : sizes) {
    require(size >= 0 && size <= whole.shape[axis] - start, "cannot split ", whole.shape[axis], " as ",
            sizes);
    View part = whole;
    narrow_axis(part, axis, start, start + size, 1);
    op.set_output(op.input(0).type, part.shape, parts.size());
    parts.push_back(std::move(part));
    start += size;
  }
  require(start == whole.shape[axis], "cannot split ", whole.shape[axis], " as ", sizes);
  return copy_views(op, std::move(parts));
}

Kernel expand(OpContext& op) {
  const Shape shape = broadcast_shape(op.input(0).shape, op.constant_integers(1));
  op.traits.identity = shape == op.input(0).shape;
  return view_as(op, shape, {shape, broadcast_strides(op.input(0), shape)});
}

Kernel tile(OpContext& op) {
  const Value& input = op.input(0);
  const std::vector<Index> repeats = op.opset() < 6 ? repeats_along_one_axis(op) : op.constant_integers(1);
  require(op.opset() < 6 || op.input_count() == 2, "it cannot take ", op.input_count(), " inputs");
  require(repeats.size() == input.rank(), "'repeats' must have ", input.rank(), " entries");
  View view;
  Shape shape;
  for (std::size_t axis = 0; axis < input.rank(); ++axis) {
    view.shape.insert(view.shape.end(), {repeats[axis], input.shape[axis]});
    view.strides.insert(view.strides.end(), {0, input.strides[axis]});
    shape.push_back(checked_product({repeats[axis], input.shape[axis]}));
  }
  return view_as(op, shape, view);
}

Kernel depth_to_space(OpContext& op) {
  const Index block = block_size(op);
  const Shape& in = op.input(0).shape;
  const Index area = checked_product({block, block});
  require(in[1] % area == 0, "attribute 'blocksize' does not divide the ", in[1], " channels");
  const Index channels = in[1] / area;
  const Shape shape{in[0], channels, checked_product({in[2], block}), checked_product({in[3], block})};
  if (op.choice("mode", {"DCR", "CRD"}) == "DCR") {
    return shuffle(op, {in[0], block, block, channels, in[2], in[3]}, {0, 3, 4, 1, 5, 2}, shape);
  }
  return shuffle(op, {in[0], channels, block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3}, shape);
}

Kernel space_to_depth(OpContext& op) {
  const Index block = block_size(op);
  const Shape& in = op.input(0).shape;
  require(in[2] % block == 0 && in[3] % block == 0, "attribute 'blocksize' does not divide ", in);
  const bool channels_vary_first = op.choice("mode", {"DCR", "CRD"}) == "DCR";
  return shuffle(op, {in[0], in[1], in[2] / block, block, in[3] / block, block},
                 channels_vary_first ? AxisOrder{0, 3, 5, 1, 2, 4} : AxisOrder{0, 1, 3, 5, 2, 4},
                 {in[0], checked_product({in[1], block, block}), in[2] / block, in[3] / block});
}

}  // namespace tilefold::ops
