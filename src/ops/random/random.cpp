// The operators that draw from the session's random stream.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/random.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Marks the node as random, and returns the bits of its own seed.
std::uint32_t read_seed(OpContext& op) {
  op.traits.random = true;
  return std::bit_cast<std::uint32_t>(op.real("seed", 0));
}

/// Fills the output on all threads, a block at a time. `fill(run, draw, first, block)` computes the elements
/// from position `first`, which is even.
template <class Fill>
Kernel draw_elements(const OpContext& op, std::uint32_t seed, Fill fill) {
  if (op.shapes_only()) return {};
  return [=, type = op.output().type, count = op.output().count()](const RunContext& run) {
    constexpr Index block_size = 256;
    const Draw draw = run.random->next(seed);
    run.workers.parallel_for(ceil_div(count, block_size), 30.0 * block_size, [&](Range blocks, int) {
      std::array<double, block_size> values{};
      for (Index first = blocks.begin * block_size; first < blocks.end * block_size; first += block_size) {
        const std::span block(values.data(), static_cast<std::size_t>(std::min(block_size, count - first)));
        fill(run, draw, first, block);
        narrow<double>(block, type, element_at(run.outputs[0], first, size_of(type)), 1);
      }
    });
  };
}

/// The Like operators take the shape and the default type from their input, and the others from attributes.
DataType set_real_output(OpContext& op) {
  const bool is_like = op.input_count() > 0;
  const DataType type = type_attribute(op, "dtype", is_like ? op.input(0).type : DataType::float32);
  require(is_floating(type), "it cannot draw numbers of type ", type);
  const std::optional<Shape> shape = is_like ? op.input(0).shape : op.integers("shape");
  if (!shape) fail("attribute 'shape' is missing");
  op.set_output(type, *shape);
  return type;
}

/// The value as an element of that type holds it.
double rounded_to(DataType type, double value) {
  alignas(double) std::array<std::byte, sizeof(double)> element{};
  narrow<double>({&value, 1}, type, element.data(), 1);
  widen<double>(type, element.data(), 1, {&value, 1});
  return value;
}

/// The last value from `low` towards `high` that stays below `high` once it is rounded to the type.
double last_below(DataType type, double low, double high) {
  double below = low;
  double above = high;
  for (int halving = 0; halving < 64; ++halving) {
    const double middle = (below + above) / 2;
    (rounded_to(type, middle) < high ? below : above) = middle;
  }
  return below;
}

}  // namespace

Kernel random_uniform(OpContext& op) {
  const DataType type = set_real_output(op);
  const double low = op.real("low", 0);
  const double high = op.real("high", 1);
  require(std::isfinite(high - low) && low <= high, "it cannot draw from ", low, " to ", high);
  const double last = last_below(type, low, high);
  return draw_elements(op, read_seed(op),
                       [=](const RunContext&, Draw draw, Index position, std::span<double> block) {
                         for (double& value : block)
                           value = std::min(low + (high - low) * draw.uniform(position++), last);
                       });
}

Kernel random_normal(OpContext& op) {
  set_real_output(op);
  const double mean = op.real("mean", 0);
  const double scale = op.real("scale", 1);
  // Box and Muller's transform turns each pair of uniform numbers into two normal ones.
  const auto fill = [=](const RunContext&, Draw draw, Index first, std::span<double> block) {
    for (std::size_t index = 0; index < block.size(); index += 2) {
      const std::uint64_t position = static_cast<std::uint64_t>(first) + index;
      const double radius = scale * std::sqrt(-2 * std::log(1 - draw.uniform(position)));
      const double angle = 2 * std::numbers::pi * draw.uniform(position + 1);
      block[index] = mean + radius * std::cos(angle);
      if (index + 1 < block.size()) block[index + 1] = mean + radius * std::sin(angle);
    }
  };
  return draw_elements(op, read_seed(op), fill);
}

Kernel bernoulli(OpContext& op) {
  const DataType type = real_input(op, 0).type;
  op.set_output(type_attribute(op, "dtype", type), op.input(0).shape);
  return draw_elements(op, read_seed(op),
                       [=](const RunContext& run, Draw draw, Index position, std::span<double> block) {
                         widen(type, element_at(run.inputs[0], position, size_of(type)), 1, block);
                         for (double& value : block) value = draw.uniform(position++) < value ? 1 : 0;
                       });
}

Kernel random_dropout(OpContext& op) {
  const Value& input = real_input(op, 0);
  if (op.has_input(1)) scalar_input(op, 1);
  const double ratio = op.has_input(1) ? op.constant_reals(1)[0] : 0.5;
  require(ratio >= 0 && ratio < 1, "the ratio must be at least 0 and below 1, not ", ratio);
  op.traits.layout = Layout::planar;
  op.traits.random = true;
  const auto seed = static_cast<std::uint64_t>(op.integer("seed", 0));
  op.set_output(input.type, input.shape);
  op.set_output(DataType::boolean, input.shape, 1);
  if (op.shapes_only()) return {};

  const Source<double> source(op, 0);
  const Sink<double> kept(op, 0, input.count());
  const Sink<double> mask(op, 1, input.count());
  return [=, count = input.count()](const RunContext& run) {
    const Draw draw = run.random->next(seed);
    const double* x = source.read(run);
    for (Index i = 0; i < count; ++i) {
      mask.data(run)[i] = draw.uniform(i) >= ratio ? 1 : 0;
      kept.data(run)[i] = x[i] * mask.data(run)[i] / (1 - ratio);
    }
    kept.commit(run);
    mask.commit(run);
  };
}

Kernel multinomial(OpContext& op) {
  const Value& logits = real_input(op, 0);
  require_rank(logits, 2, 2);
  const DataType type = type_attribute(op, "dtype", DataType::int32);
  require(type == DataType::int32 || type == DataType::int64, "attribute 'dtype' must be int32 or int64");
  const Index rows = logits.shape[0];
  const Index classes = logits.shape[1];
  const Index samples = op.integer("sample_size", 1);
  const std::uint32_t seed = read_seed(op);
  op.set_output(type, {rows, samples});
  if (op.shapes_only()) return {};

  require(classes > 0, "it has no class to draw");
  const Scratch<double> scratch(op, classes);
  const Sink<std::int64_t> sink(op);
  return [=, logit_type = logits.type](const RunContext& run) {
    const Draw draw = run.random->next(seed);
    const std::span sums(scratch.data(run), static_cast<std::size_t>(classes));
    for (Index row = 0; row < rows; ++row) {
      widen(logit_type, element_at(run.inputs[0], row * classes, size_of(logit_type)), 1, sums);
      const double largest = std::ranges::max(sums);
      double total = 0;
      for (double& value : sums) value = total += std::exp(value - largest);
      require(total >= 1, "row ", row, " has a NaN, or its largest log-probability is not finite");
      for (Index position = row * samples; position < (row + 1) * samples; ++position)
        sink.data(run)[position] =
            std::ranges::upper_bound(sums, total * draw.uniform(position)) - sums.begin();
    }
    sink.commit(run);
  };
}

}  // namespace tilefold::ops
