#include "ops/engines/strided_copy.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

bool lies_at(const Value& value, const Value& whole, const View& part) {
  return value.root != no_value && value.root == whole.root && value.offset == whole.offset + part.offset &&
         value.strides == part.strides;
}

/// An input that does not already lie in the output.
struct CopiedPart {
  std::size_t input;
  StridedCopy copy;
  Range rows;  ///< of the output
  bool has_all_pixels;

  void run(const RunContext& context) const {
    Region region{context.region.band, has_all_pixels ? context.region.marks : nullptr};
    if (region.band) region.band->rows = region.band->rows.shifted(-rows.begin).clamped(rows.size());
    if (!region.band || region.band->rows.size() > 0) copy.run(context, input, region);
  }
};

}  // namespace

Kernel concatenate(OpContext& op) {
  const Value& first = op.input(0);
  const std::size_t axis =
      resolve_axis(op.opset() < 4 ? op.integer("axis", 1) : op.integer("axis"), first.rank());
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
  const std::optional<PixelAxes> axes = axis > 0 ? PixelAxes::of(whole) : std::nullopt;
  std::vector<CopiedPart> parts;
  Index start = 0;
  for (std::size_t index = 0; index < op.input_count(); ++index) {
    const Value& input = op.input(index);
    const Index top = axes && axis == axes->y ? start : 0;
    bool has_all_pixels = false;
    if (axes) {
      const Footprint footprint{
          whole.shape[0],
          {input.height(), whole.height(), {.pad_begin = top}},
          {input.shape.back(), whole.shape.back(), {.pad_begin = axis == axes->x ? start : 0}}};
      op.set_footprint(index, footprint);
      has_all_pixels = footprint.is_pixelwise();
    }
    const View part{input.shape, whole.strides, start * whole.strides[axis]};
    if (!lies_at(input, whole, part)) {
      parts.push_back({index,
                       StridedCopy(op.input_view(index), part, whole.type, axes),
                       {top, top + input.height()},
                       has_all_pixels});
    }
    start += input.shape[axis];
  }
  if (parts.empty()) return {};
  return [parts = std::move(parts)](const RunContext& run) {
    for (const CopiedPart& part : parts) part.run(run);
  };
}

}  // namespace tilefold::ops
