// Conversions between floats and scaled integers of 8 or 16 bits, all of which a float holds exactly.
#include <algorithm>
#include <cmath>

#include "core/bytes.hpp"
#include "ops/engines/staging.hpp"
#include "ops/engines/strided_loops.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

struct Levels {
  float lowest;
  float highest;

  /// NaN becomes the lowest level.
  [[nodiscard]] float nearest(float scaled, float zero) const {
    return std::min(std::max(lowest, std::rint(scaled) + zero), highest);
  }
};

Levels levels_of(DataType type) {
  switch (type) {
    case DataType::uint8: return {0, 255};
    case DataType::int8: return {-128, 127};
    case DataType::uint16: return {0, 65535};
    case DataType::int16: return {-32768, 32767};
    default: fail("quantized values must be integers of 8 or 16 bits, not ", type);
  }
}

void check_scales(std::span<const float> scales) {
  for (const float scale : scales) {
    require(scale > 0 && std::isfinite(scale), "a scale must be positive and finite, but one is ", scale);
  }
}

/// Which scale and zero point each element takes: one for all, one for each position along an axis, or one
/// for each block of positions in each line.
struct Granularity {
  Lines lines;
  Index block = 0;
};

Granularity read_granularity(OpContext& op) {
  const Value& input = op.input(0);
  const Value& scale = real_input(op, 1);
  const Index given_axis = op.integer("axis", 1);
  const Index block = op.integer("block_size", 0);
  require(block >= 0, "attribute 'block_size' cannot be negative");
  if (scale.constant) check_scales(elements_of<float>(*scale.constant));
  const auto is_single = [](const Value& value) { return value.rank() <= 1 && value.count() == 1; };
  if (op.has_input(2) && !(is_single(scale) && is_single(op.input(2)))) {
    require(op.input(2).shape == scale.shape, "the scale is ", scale.shape, " and the zero point is ",
            op.input(2).shape, ", but their shapes must match");
  }
  if (is_single(scale) && block == 0) return {Lines(input.shape, 0, 0)};

  require(op.opset() >= 13, "the scale must be a scalar before opset 13, but is ", scale.shape);
  const std::size_t axis = resolve_axis(given_axis, input.rank());
  Shape blocks = input.shape;
  if (block > 0) blocks[axis] = ceil_div(blocks[axis], block);
  require_shape(scale, block > 0 ? blocks : Shape{input.shape[axis]});
  return {Lines(input.shape, axis), block};
}

/// Sets each output to `convert(x, scale, zero)`.
template <class Convert>
Kernel rescale(OpContext& op, DataType output_type, const Convert& convert) {
  const Granularity granularity = read_granularity(op);
  op.set_output(output_type, op.input(0).shape);
  if (op.shapes_only()) return {};
  const Source<float> source(op, 0), scale_source(op, 1), zero_source(op, 2);
  return [=, output = Sink<float>(op),
          count = static_cast<std::size_t>(op.input(1).count())](const RunContext& run) {
    const auto& [lines, block] = granularity;
    const float* scales = scale_source.read(run);
    const float* zeros = zero_source.read(run);
    check_scales({scales, count});
    const float* x = source.read(run);
    float* y = output.data(run);
    for (Index row = 0; row < lines.outer * lines.size; ++row) {
      Index first = row % lines.size;
      if (block > 0) first = (row / lines.size * ceil_div(lines.size, block) + first / block) * lines.inner;
      for (Index i = 0; i < lines.inner; ++i) {
        const Index at = block > 0 ? first + i : first;
        *y++ = convert(*x++, scales[at], zeros != nullptr ? zeros[at] : 0);
      }
    }
    output.commit(run);
  };
}

float rounded_to(DataType type, float value) {
  std::uint16_t bits = 0;
  narrow<float>({&value, 1}, type, reinterpret_cast<std::byte*>(&bits), 1);
  widen<float>(type, reinterpret_cast<std::byte*>(&bits), 1, {&value, 1});
  return value;
}

void require_zero_point_of(const OpContext& op, DataType type) {
  if (op.has_input(2))
    require(op.input(2).type == type, "the zero point must be ", type, ", not ", op.input(2).type);
}

/// Tells the passes of a conversion that the vector kernels can do.
template <class Kind>
void offer_to_passes(OpContext& op, DataType integers, DataType floats) {
  const Value& scale = op.input(1);
  const bool zero_is_known = !op.has_input(2) || op.input(2).constant;
  if (!is_byte(integers) || floats != DataType::float32 || scale.type != floats || !scale.constant ||
      scale.count() != 1 || !zero_is_known) {
    return;
  }
  op.traits.kind = Kind{{integers, scale.constant->values<float>()[0],
                         op.has_input(2) ? static_cast<std::int32_t>(op.constant_reals(2)[0]) : 0}};
}

}  // namespace

Kernel checked_scale(OpContext& op) {
  const Value& scale = real_input(op, 0);
  if (op.has_input(1)) {
    require(scale.rank() <= std::max<std::size_t>(op.input(1).rank(), 1), "the scale is ", scale.shape,
            ", which has more axes than its tensor");
  } else {
    require(scale.rank() <= 1 && scale.count() == 1, "the scale is ", scale.shape,
            ", but must be one number");
  }
  if (scale.constant) check_scales(elements_of<float>(*scale.constant));
  op.set_output(DataType::float32, scale.shape);
  if (op.shapes_only()) return {};
  return [source = Source<float>(op, 0),
          count = static_cast<std::size_t>(scale.count())](const RunContext& run) {
    const std::span scales(source.read(run), count);
    check_scales(scales);
    std::ranges::copy(scales, run.output());
  };
}

Kernel quantize_linear(OpContext& op) {
  const DataType type =
      type_attribute(op, "output_dtype", op.has_input(2) ? op.input(2).type : DataType::uint8);
  const DataType precision = type_attribute(op, "precision", op.input(1).type);
  require(is_floating(precision), "the division must be floating-point, not ", precision);
  op.ignore("saturate");  // it concerns only 8-bit floats
  require_zero_point_of(op, type);
  Kernel kernel = rescale(
      op, type,
      [=, levels = levels_of(type), is_short = size_of(precision) == 2](float x, float scale, float zero) {
        return levels.nearest(is_short ? rounded_to(precision, x / scale) : x / scale, zero);
      });
  if (precision == DataType::float32) offer_to_passes<kind::Quantize>(op, type, op.input(0).type);
  return kernel;
}

Kernel dequantize_linear(OpContext& op) {
  const DataType type = op.input(0).type;
  if (type != DataType::int32) levels_of(type);
  require_zero_point_of(op, type);
  const DataType output_type = type_attribute(op, "output_dtype", real_input(op, 1).type);
  require(is_floating(output_type), "the output must be floating-point, not ", output_type);
  Kernel kernel =
      rescale(op, output_type, [](float x, float scale, float zero) { return (x - zero) * scale; });
  offer_to_passes<kind::Dequantize>(op, type, output_type);
  if (op.input(1).count() > 1 && op.integer("block_size", 0) == 0)
    op.traits.kind = kind::DequantizePerAxis{resolve_axis(op.integer("axis", 1), op.input(0).rank())};
  return kernel;
}

Kernel dynamic_quantize_linear(OpContext& op) {
  const Value& input = op.float_input(0);
  op.set_output(DataType::uint8, input.shape);
  op.set_output(DataType::float32, {}, 1);
  op.set_output(DataType::uint8, {}, 2);
  if (op.shapes_only()) return {};
  const Sink<float> scale_output(op, 1, 1), zero_output(op, 2, 1);
  Loops loops(input.shape, {op.has_output(0) ? op.output().strides : input.strides, input.strides});
  constexpr Index box_size = 8192;
  loops.cut(box_size, box_size);
  const bool contiguous = loops.steps(0).column == 1 && loops.steps(1).column == 1;
  // Calls `visit(output offset, input offset, count)` for runs that are contiguous in both.
  const auto for_each_run = [=](const LoopBox& box, const auto& visit) {
    const Index length = contiguous ? box.columns : 1;
    for (Index line = 0; line < box.planes * box.rows; ++line) {
      const Index to = loops.offset(0, box, line / box.rows, line % box.rows);
      const Index from = loops.offset(1, box, line / box.rows, line % box.rows);
      for (Index i = 0; i < box.columns; i += length)
        visit(to + i * loops.steps(0).column, from + i * loops.steps(1).column, length);
    }
  };
  return [=](const RunContext& run) {
    const float* x = run.input(0);
    float range[2] = {};
    loops.for_each_row([&](const LoopBox& box) {
      for_each_run(box, [&](Index, Index from, Index count) {
        run.kernels.bytes.widen_range(x + from, count, range);
        require(std::isfinite(range[1] - range[0]), "its input's range is not finite");
      });
    });
    const Levels levels = levels_of(DataType::uint8);
    const float step = (range[1] - range[0]) / levels.highest;
    const float scale = step == 0 ? 1 / levels.highest : step;
    const float zero = levels.nearest(-range[0] / scale, 0);
    if (auto* y = run.output<std::uint8_t>()) {
      const Quantization quantization{DataType::uint8, scale, static_cast<std::int32_t>(zero)};
      loops.for_each(run.workers, 0.5, [&](const LoopBox& box, int) {
        for_each_run(box, [&](Index to, Index from, Index count) {
          run.kernels.bytes.quantize(x + from, 0, quantization, {y + to, 0, 1, count});
        });
      });
    }
    *scale_output.data(run) = scale;
    *zero_output.data(run) = zero;
    scale_output.commit(run);
    zero_output.commit(run);
  };
}

}  // namespace tilefold::ops
