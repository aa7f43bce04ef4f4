// Softmax from bytes to bytes. A level lies at most 255 below the peak of its line, so the exponentials come
// from a table. They are whole numbers, whose sum is exact, and so every ISA gives the same bytes.
#include "ops/reduction/byte_softmax.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/engines/staging.hpp"
#include "ops/engines/strided_copy.hpp"

namespace tilefold::ops {
namespace {

using Powers = std::array<std::int32_t, 256>;

Powers powers_below_peak(float scale) {
  Powers powers{};
  for (std::size_t levels = 0; levels < powers.size(); ++levels)
    powers[levels] =
        static_cast<std::int32_t>(std::lround(0x1p30 * std::exp(-static_cast<double>(levels) * scale)));
  return powers;
}

/// `flip` makes the levels unsigned.
void weigh_line(const Powers& powers, const std::uint8_t* levels, Index count, std::uint8_t flip,
                float* weights) {
  std::uint8_t peak = 0;
  for (Index i = 0; i < count; ++i) peak = std::max<std::uint8_t>(peak, levels[i] ^ flip);
  std::int64_t total = 0;
  for (Index i = 0; i < count; ++i) {
    const std::int32_t power = powers[peak - (levels[i] ^ flip)];
    total += power;
    weights[i] = static_cast<float>(power);
  }
  const float factor = 1 / static_cast<float>(total);
  for (Index i = 0; i < count; ++i) weights[i] *= factor;
}

}  // namespace

Kernel byte_softmax(OpContext& op, Loops others, SoftmaxLine line) {
  constexpr Index box_size = 4096;
  const Index most_lines = std::min(std::max<Index>(box_size / line.size, 1), others.columns());
  others.cut(most_lines, most_lines);
  const Fusion& fusion = op.node().fusion;
  const Quantization input = fusion.quantized_inputs[0].value();
  return [=, output = fusion.quantized_output.value(), powers = powers_below_peak(input.scale),
          levels = Scratch<std::uint8_t>(op, most_lines * line.size),
          weights = Scratch<float>(op, most_lines * line.size)](const RunContext& run) {
    const Steps dense{0, line.size, 1};
    others.for_each(run.workers, 3 * static_cast<double>(line.size), [&](const LoopBox& box, int worker) {
      std::uint8_t* bytes = levels.data(run, worker);
      float* numbers = weights.data(run, worker);
      for (Index row = 0; row < box.planes * box.rows; ++row) {
        const auto offset = [&](std::size_t operand) {
          return others.offset(operand, box, row / box.rows, row % box.rows);
        };
        copy_matrix(run.kernels, 1, box.columns, line.size, run.inputs[0] + offset(1),
                    {0, others.steps(1).column, line.input_stride}, reinterpret_cast<std::byte*>(bytes),
                    dense);
        for (Index first = 0; first < box.columns * line.size; first += line.size)
          weigh_line(powers, bytes + first, line.size, input.type == DataType::int8 ? 0x80 : 0,
                     numbers + first);
        run.kernels.bytes.quantize(numbers, line.size, output, {bytes, line.size, box.columns, line.size});
        copy_matrix(run.kernels, 1, box.columns, line.size, reinterpret_cast<const std::byte*>(bytes), dense,
                    run.outputs[0] + offset(0), {0, others.steps(0).column, line.output_stride});
      }
    });
  };
}

}  // namespace tilefold::ops
