// Conversions between floats and scaled integers of 8 or 16 bits, all of which a float holds exactly.
#include <algorithm>
#include <cmath>

#include "ops/analysis.hpp"
#include "ops/combine.hpp"
#include "ops/staging.hpp"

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
  if (op.has_input(2) && !(is_single(scale) && is_single(op.input(2))))
    require_shape(op.input(2), scale.shape);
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

}  // namespace

Kernel quantize_linear(OpContext& op) {
  const DataType type =
      type_attribute(op, "output_dtype", op.has_input(2) ? op.input(2).type : DataType::uint8);
  const DataType precision = type_attribute(op, "precision", op.input(1).type);
  require(is_floating(precision), "the division must be floating-point, not ", precision);
  op.ignore("saturate");  // it concerns only 8-bit floats
  require_zero_point_of(op, type);
  return rescale(
      op, type,
      [=, levels = levels_of(type), is_short = size_of(precision) == 2](float x, float scale, float zero) {
        return levels.nearest(is_short ? rounded_to(precision, x / scale) : x / scale, zero);
      });
}

Kernel dequantize_linear(OpContext& op) {
  const DataType type = op.input(0).type;
  if (type != DataType::int32) levels_of(type);
  require_zero_point_of(op, type);
  const DataType output_type = type_attribute(op, "output_dtype", real_input(op, 1).type);
  require(is_floating(output_type), "the output must be floating-point, not ", output_type);
  return rescale(op, output_type, [](float x, float scale, float zero) { return (x - zero) * scale; });
}

Kernel dynamic_quantize_linear(OpContext& op) {
  const Value& input = op.float_input(0);
  op.set_output(DataType::uint8, input.shape);
  op.set_output(DataType::float32, {}, 1);
  op.set_output(DataType::uint8, {}, 2);
  if (op.shapes_only()) return {};
  const Index count = input.count();
  const Sink<float> output(op, 0, count), scale_output(op, 1, 1), zero_output(op, 2, 1);
  return [=](const RunContext& run) {
    const std::span x(run.input(0), static_cast<std::size_t>(count));
    const Levels levels = levels_of(DataType::uint8);
    float low = 0;
    float high = 0;
    for (const float value : x) {
      low = smaller(low, value);
      high = larger(high, value);
    }
    const float range = (high - low) / levels.highest;
    const float scale = range == 0 ? 1 / levels.highest : range;
    check_scales({&scale, 1});
    const float zero = levels.nearest(-low / scale, 0);
    std::ranges::transform(x, output.data(run),
                           [&](float value) { return levels.nearest(value / scale, zero); });
    *scale_output.data(run) = scale;
    *zero_output.data(run) = zero;
    for (const Sink<float>* sink : {&output, &scale_output, &zero_output}) sink->commit(run);
  };
}

}  // namespace tilefold::ops
