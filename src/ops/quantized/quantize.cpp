// Conversions between floats and scaled numbers of up to 16 bits, all of which a float holds exactly.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/bytes.hpp"
#include "core/denormals.hpp"
#include "core/ranges.hpp"
#include "core/scales.hpp"
#include "onnx/narrow_types.hpp"
#include "ops/engines/staging.hpp"
#include "ops/engines/strided_loops.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

struct Levels {
  float lowest;
  float highest;

  /// NaN becomes the lowest level.
  template <class T>
  [[nodiscard]] T nearest(T scaled, T zero) const {
    // Numbers near the shifter are one apart, so adding it rounds all that can end up within the levels.
    // Unlike std::rint and std::min, this vectorises.
    constexpr T shifter = 3 / std::numeric_limits<T>::epsilon() / 2;
    const T level = (scaled + shifter) - shifter + zero;
    const T raised = level > lowest ? level : lowest;
    return raised < highest ? raised : highest;
  }
};

Levels levels_of(DataType type) {
  switch (type) {
    case DataType::uint8: return {0, 255};
    case DataType::int8: return {-128, 127};
    case DataType::uint16: return {0, 65535};
    case DataType::int16: return {-32768, 32767};
    default: fail("quantized values cannot be ", type);
  }
}

/// Its least and greatest finite numbers.
Levels levels_of(const NarrowType& type) {
  Levels levels{0, 0};
  for (const float number : type.numbers()) {
    if (std::isfinite(number)) levels = {std::min(levels.lowest, number), std::max(levels.highest, number)};
  }
  return levels;
}

/// Rounds as ONNX's Cast does: ties to even, and past the levels to the last one, or else to infinity or NaN.
double nearest_float(const NarrowType& type, const Levels& levels, bool saturates, double x) {
  using enum NarrowType::Specials;
  if (std::isnan(x)) return type.specials == none ? 0 : x;
  if (x != 0 && std::isfinite(x)) {
    const int step = std::max(std::ilogb(x), 1 - type.bias) - type.fraction_bits();
    x = std::ldexp(std::rint(std::ldexp(x, -step)), step);
  }
  if (std::abs(x) <= levels.highest) return x == 0 && type.specials == negative_zero ? 0 : x;
  if (saturates || type.specials == none) return x < 0 ? levels.lowest : levels.highest;
  return type.specials == ieee ? x * INFINITY : NAN;
}

void check_scales(std::span<const float> scales) {
  for (const float scale : scales)
    require(std::isfinite(scale), "a scale must be finite, but one is ", scale);
}

/// Which scale and zero point each element takes: one for all, one for each position along an axis, or one
/// for each block of positions in each line.
struct Granularity {
  Lines lines;
  Index block = 0;
};

Granularity read_granularity(OpContext& op) {
  const Value& input = op.input(0);
  const Value& scale = op.input(1);
  const Index given_axis = op.integer("axis", 1);
  const Index block = op.integer("block_size", 0);
  require(block >= 0, "attribute 'block_size' cannot be negative");
  if (scale.constant) check_scales(elements_of<float>(*scale.constant));
  const auto is_single = [](const Value& value) { return value.rank() <= 1 && value.count() == 1; };
  if (op.has_input(2) && !(is_single(scale) && is_single(op.input(2)))) {
    require(op.input(2).shape == scale.shape, "the scale is ", scale.shape, " and the zero point is ",
            op.input(2).shape, ", but their shapes must match");
  }
  if (is_single(scale)) return {Lines(input.shape, 0, 0)};

  require(op.opset() >= 13, "the scale must be a scalar before opset 13, but is ", scale.shape);
  const std::size_t axis = resolve_axis(given_axis, input.rank());
  Shape blocks = input.shape;
  if (block > 0) blocks[axis] = ceil_div(blocks[axis], block);
  require_shape(scale, block > 0 ? blocks : Shape{input.shape[axis]});
  return {Lines(input.shape, axis), block};
}

/// Calls `compute` with denormals kept, as a scale may be one. If it finds that the numbers are tiny, the
/// layers that follow keep denormals too, or they would see only zeros.
void with_denormals(FunctionRef<bool()> compute) {
  const auto is_tiny = [&] {
    const FlushDenormals restore;
    keep_denormals();
    return compute();
  };
  if (is_tiny()) keep_denormals();
}

/// Whether the kernel table can take each position along the axis as a small tensor of its own.
bool suits_byte_kernels(const OpContext& op, const Granularity& granularity, DataType output_type) {
  const DataType input_type = op.input(0).type;
  const Value& scale = op.input(1);
  constexpr Index long_row = 16;
  return has_fast_paths &&
         ((is_byte(input_type) && output_type == DataType::float32) ||
          (input_type == DataType::float32 && is_byte(output_type))) &&
         granularity.block == 0 && granularity.lines.size > 1 && granularity.lines.inner >= long_row &&
         scale.constant && std::ranges::all_of(elements_of<float>(*scale.constant), is_ordinary_scale);
}

Kernel rescale_byte_rows(OpContext& op, const Lines& lines) {
  const bool quantizes = is_byte(op.output().type);
  return [=, type = quantizes ? op.output().type : op.input(0).type, scale_source = Source<float>(op, 1),
          zero_source = Source<float>(op, 2)](const RunContext& run) {
    const float* scales = scale_source.read(run);
    const float* zeros = zero_source.read(run);
    const Index length = lines.inner;
    run.workers.parallel_for(
        lines.outer * lines.size, static_cast<double>(length) / 2, [&](Range share, int) {
          for (Index row = share.begin; row < share.end; ++row) {
            const Index own = row % lines.size;
            const Quantization levels{type, scales[own],
                                      zeros != nullptr ? static_cast<std::int32_t>(zeros[own]) : 0};
            const Index at = row * length;
            if (quantizes) {
              run.kernels.bytes.quantize(run.input(0) + at, 0, levels,
                                         {run.output<std::uint8_t>() + at, 0, 1, length});
            } else {
              run.kernels.bytes.dequantize(run.input<std::uint8_t>(0) + at, 0, levels,
                                           {run.output() + at, 0, 1, length});
            }
          }
        });
  };
}

/// Sets each output to `convert(x, scale, zero)`, all of type T. `is_plain` says that `convert` does what the
/// kernel table's conversions do.
template <class T, class Convert>
Kernel rescale(OpContext& op, DataType output_type, bool is_plain, const Convert& convert) {
  const Granularity granularity = read_granularity(op);
  op.set_output(output_type, op.input(0).shape);
  if (op.shapes_only()) return {};
  if (is_plain && suits_byte_kernels(op, granularity, output_type))
    return rescale_byte_rows(op, granularity.lines);
  const Source<T> source(op, 0), zero_source(op, 2);
  const Source<float> scale_source(op, 1);
  return [=, output = Sink<T>(op),
          count = static_cast<std::size_t>(op.input(1).count())](const RunContext& run) {
    with_denormals([&] {
      const auto& [lines, block] = granularity;
      const std::span scales(scale_source.read(run), count);
      const T* zeros = zero_source.read(run);
      check_scales(scales);
      const T* x = source.read(run);
      T* y = output.data(run);
      // A row's elements share one scale, or else have consecutive ones.
      const bool along_last = block == 0 && lines.inner == 1;
      const Index length = along_last ? lines.size : lines.inner;
      const Index rows = along_last ? lines.outer : lines.outer * lines.size;
      for (Index row = 0; row < rows; ++row, x += length, y += length) {
        Index first = along_last ? 0 : row % lines.size;
        if (block > 0) first = (row / lines.size * ceil_div(lines.size, block) + first / block) * lines.inner;
        const float* scale = scales.data() + first;
        if (block > 0 || along_last) {
          for (Index i = 0; i < length; ++i)
            y[i] = convert(x[i], scale[i], zeros != nullptr ? zeros[first + i] : 0);
        } else {
          const T zero = zeros != nullptr ? zeros[first] : 0;
          std::transform(x, x + length, y, [&, own = *scale](T value) { return convert(value, own, zero); });
        }
      }
      output.commit(run);
      return are_tiny_scales(scales);
    });
  };
}

/// Rounds numbers of type `from` to the precision of type `to`.
auto rounding(DataType from, DataType to) {
  return [=](double value) {
    if (from == to) return value;
    alignas(double) std::byte stored[sizeof(double)];
    narrow<double>({&value, 1}, to, stored, 1);
    widen<double>(to, stored, 1, {&value, 1});
    return value;
  };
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
    copy_to(scales, run.output());
  };
}

// A Mul that no pass fuses, and whose operands and result may be denormal.
Kernel scale_product(OpContext& op) {
  Kernel multiply = mul(op);
  op.traits.kind = {};
  op.info.footprints.clear();
  if (op.shapes_only()) return {};
  return [multiply, count = static_cast<std::size_t>(op.output().count())](const RunContext& run) {
    with_denormals([&] {
      multiply(run);
      return are_tiny_scales({run.output(), count});
    });
  };
}

Kernel quantize_linear(OpContext& op) {
  const NarrowType* narrow_type = find_narrow_type(op.integer("output_dtype", 0));
  const DataType type =
      narrow_type != nullptr
          ? narrow_type->widened()
          : type_attribute(op, "output_dtype", op.has_input(2) ? op.input(2).type : DataType::uint8);
  require(type != DataType::float32, "quantized values cannot be float32 or float8e8m0");
  if (narrow_type == nullptr) require_zero_point_of(op, type);
  const Levels levels = narrow_type != nullptr ? levels_of(*narrow_type) : levels_of(type);
  const bool saturates = op.flag("saturate", true);
  const DataType x_type = op.input(0).type;
  // Integers divide with a fraction, as in ONNX's reference.
  const DataType scale_type =
      op.input(1).type == DataType::int32 ? DataType::float64 : real_input(op, 1).type;
  const DataType precision = type_attribute(op, "precision", scale_type);
  require(is_floating(precision), "the division must be floating-point, not ", precision);

  if (narrow_type == nullptr && precision == DataType::float32) {
    Kernel kernel = rescale<float>(
        op, type, true, [=](float x, float scale, float zero) { return levels.nearest(x / scale, zero); });
    offer_to_passes<kind::Quantize>(op, type, x_type);
    return kernel;
  }
  return rescale<double>(
      op, type, false,
      [=, round_x = rounding(x_type, precision), round_scale = rounding(scale_type, precision),
       round = rounding(DataType::float64, precision)](double x, double scale, double zero) {
        const double scaled = round(round_x(x) / round_scale(scale));
        return is_floating(type)
                   ? nearest_float(*narrow_type, levels, saturates, zero != 0 ? scaled + zero : scaled)
                   : levels.nearest(scaled, zero);
      });
}

Kernel dequantize_linear(OpContext& op) {
  const DataType type = op.input(0).type;
  const bool is_narrow = op.node().parameters.has_value();
  if (!is_narrow && type != DataType::int32) levels_of(type);
  require_zero_point_of(op, type);
  const DataType output_type = type_attribute(op, "output_dtype", real_input(op, 1).type);
  require(is_floating(output_type), "the output must be floating-point, not ", output_type);
  Kernel kernel = rescale<float>(op, output_type, true,
                                 [](float x, float scale, float zero) { return (x - zero) * scale; });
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
    const Levels levels = levels_of(DataType::uint8);
    float scale = 1;
    float zero = 0;
    // Sets both, and returns the width of the range.
    const auto measure = [&] {
      float range[2] = {};
      loops.for_each_row([&](const LoopBox& box) {
        for_each_run(box, [&](Index, Index from, Index count) {
          run.kernels.bytes.widen_range(x + from, count, range);
          require(std::isfinite(range[1] - range[0]), "its input's range is not finite");
        });
      });
      const float width = range[1] - range[0];
      scale = width == 0 ? 1 : width / levels.highest;
      zero = levels.nearest(-range[0] / scale, 0.0F);
      return width;
    };
    // While denormals are flushed, a tiny range may look empty, and its scale may come out as zero.
    if (!is_ordinary_scale(measure())) with_denormals([&] { return is_tiny_scale(measure()); });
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
