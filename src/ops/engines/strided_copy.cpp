#include "ops/engines/strided_copy.hpp"

#include <algorithm>
#include <utility>

#include "ops/engines/convert.hpp"
#include "ops/engines/copy_elements.hpp"

namespace tilefold {
namespace {

constexpr double cycles_per_copied_element = 0.5;

struct Box {
  Index planes = 1;
  Index rows = 0;
  Index columns = 0;
  Steps from;
  Steps to;
};

bool is_transpose(const Box& box) {
  return box.to.column == 1 && box.from.row == 1 && box.from.column > 1 && box.rows > 1;
}

void copy_box(const KernelTable& kernels, std::size_t width, Box box, const std::byte* from, std::byte* to) {
  constexpr Index short_row = 8;
  const bool transposes = width == sizeof(float) && is_transpose(box);
  if (!transposes && box.columns < short_row && box.rows > box.columns) {
    std::swap(box.rows, box.columns);
    std::swap(box.from.row, box.from.column);
    std::swap(box.to.row, box.to.column);
  }
  for (Index plane = 0; plane < box.planes; ++plane) {
    const std::byte* source = element_at(from, plane * box.from.plane, width);
    std::byte* target = element_at(to, plane * box.to.plane, width);
    if (transposes) {
      kernels.transpose(reinterpret_cast<const float*>(source), box.from.column,
                        {reinterpret_cast<float*>(target), box.to.row, box.rows, box.columns});
      continue;
    }
    for (Index row = 0; row < box.rows; ++row) {
      copy_line(width, element_at(source, row * box.from.row, width), box.from.column,
                element_at(target, row * box.to.row, width), box.to.column, box.columns);
    }
  }
}

/// Finds the view's axis that is the input's rows (`from_end` 2) or columns (1). The output's must be that
/// axis, perhaps merged with later ones.
std::optional<std::size_t> kept_axis(const View& input, const View& view, const View& output,
                                     std::size_t from_end) {
  const std::size_t in = input.rank() - from_end;
  const std::size_t out = output.rank() - from_end;
  for (std::size_t axis = 1; axis < view.rank(); ++axis) {
    const Index size = view.shape[axis];
    if (size == input.shape[in] && (size == 1 || view.strides[axis] == input.strides[in]) &&
        output.shape[out] % size == 0 &&
        count_between(view.shape, 0, axis) == count_between(output.shape, 0, out))
      return axis;
  }
  return {};
}

/// Nothing unless each pixel of the input stays in its place or becomes a block of pixels, as in a channel
/// shuffle or a DepthToSpace.
std::optional<PixelAxes> kept_pixel_axes(const View& input, const View& view, const View& output) {
  const bool has_rows = input.rank() > 3;
  if (std::min(input.rank(), output.rank()) < 3 || has_rows != (output.rank() > 3)) return {};
  const Index images = input.shape[0];
  if (view.shape[0] != images || output.shape[0] != images ||
      (images > 1 && view.strides[0] != input.strides[0]))
    return {};
  const std::optional<std::size_t> y = has_rows ? kept_axis(input, view, output, 2) : std::nullopt;
  const std::optional<std::size_t> x = kept_axis(input, view, output, 1);
  return x && has_rows == y.has_value() && y != x ? std::optional(PixelAxes{y, *x}) : std::nullopt;
}

AxisFootprint enlarging_footprint(Index inputs, Index outputs) {
  if (inputs == outputs) return {inputs, outputs};
  return AxisFootprint::tabulated(
      inputs, outputs, [&](Index output) { return Range{output, output + 1}.blocks(outputs / inputs); });
}

Kernel copy_pixels(OpContext& op, const View& view, const View& target, PixelAxes axes) {
  const Value& input = op.input(0);
  const Value& output = op.output();
  const Footprint footprint{input.shape[0], enlarging_footprint(input.height(), output.height()),
                            enlarging_footprint(input.shape.back(), output.shape.back())};
  op.set_footprint(0, footprint);
  op.info.band_unit = output.height() / input.height();
  return [copy = StridedCopy(view, target, output.type, axes), block = op.info.band_unit,
          enlarges = !footprint.is_pixelwise()](const RunContext& run) {
    Region region = run.region;  // the view's rows and pixels are the input's
    if (region.band) region.band->rows = region.band->rows.blocks(block);
    if (enlarges) region.marks = nullptr;
    copy.run(run, 0, region);
  };
}

}  // namespace

StridedCopy::StridedCopy(const View& from, const View& to, DataType type, std::optional<PixelAxes> pixel_axes)
    : loops_(to.shape, {to.strides, from.strides}, pixel_axes),
      from_offset_(from.offset),
      to_offset_(to.offset),
      width_(size_of(type)) {
  constexpr Index box_size = 8192;
  constexpr Index transposed_columns = 128;  // so that a box reads and writes whole cache lines
  const bool transposes = loops_.steps(1).column > 1 && loops_.take_rows_from(1);
  loops_.cut(transposes ? std::max(transposed_columns, box_size / loops_.rows()) : box_size, box_size);
}

void StridedCopy::run(const std::byte* source, std::byte* destination, const RunContext& context) const {
  run({{&source, 1}, {&destination, 1}, context.workers, context.kernels}, 0, {});
}

void StridedCopy::run(const RunContext& context, std::size_t input, const Region& region) const {
  const auto copy_part = [&](const LoopBox& part, int) {
    copy_box(context.kernels, width_,
             {part.planes, part.rows, part.columns, loops_.steps(1), loops_.steps(0)},
             context.input_at<std::byte>(input, from_offset_ + loops_.offset(1, part), width_),
             context.output_at<std::byte>(to_offset_ + loops_.offset(0, part), width_));
  };
  loops_.for_each(context.workers, cycles_per_copied_element, copy_part, region);
}

Tensor gathered(DataType type, const std::byte* data, const View& view, const KernelTable& kernels) {
  const auto buffer = std::make_shared<const Buffer>(static_cast<std::size_t>(view.count()) * size_of(type));
  if (view.count() > 0)
    StridedCopy(view, planar_view(view.shape), type).run(data, buffer->data(), {{}, {}, Workers(), kernels});
  return {type, view.shape, {buffer->data(), buffer->size()}, buffer};
}

void copy_matrix(const KernelTable& kernels, Index rows, Index columns, const MatrixView& from, float* to,
                 Steps to_steps) {
  copy_matrix(kernels, sizeof(float), rows, columns, reinterpret_cast<const std::byte*>(from.data),
              {0, from.row_stride, from.column_stride}, reinterpret_cast<std::byte*>(to), to_steps);
}

void copy_matrix(const KernelTable& kernels, std::size_t width, Index rows, Index columns,
                 const std::byte* from, Steps from_steps, std::byte* to, Steps to_steps) {
  copy_box(kernels, width, {1, rows, columns, from_steps, to_steps}, from, to);
}

Kernel copy_views(OpContext& op, std::vector<View> views) {
  if (op.shapes_only()) {
    op.traits.layout = Layout::view;
    op.traits.kind = kind::Views{std::move(views)};
    return {};
  }
  std::vector<std::pair<std::size_t, StridedCopy>> copies;
  for (std::size_t index = 0; index < views.size(); ++index) {
    if (!op.has_output(index)) continue;
    const Value& output = op.output(index);
    const std::optional<View> target = reshaped({output.shape, output.strides}, views[index].shape);
    if (!target) fail("the output's layout does not suit its view");
    if (const auto axes = kept_pixel_axes(op.input(0), views[0], output); axes && op.output_count() == 1)
      return copy_pixels(op, views[0], *target, *axes);
    copies.emplace_back(index, StridedCopy(views[index], *target, output.type));
  }
  return [copies = std::move(copies)](const RunContext& run) {
    for (const auto& [index, copy] : copies) copy.run(run.inputs[0], run.outputs[index], run);
  };
}

}  // namespace tilefold
