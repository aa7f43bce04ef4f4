// Softmax, LogSoftmax and Hardmax.
#include <algorithm>
#include <cstring>

#include "core/ranges.hpp"
#include "gemm/copy.hpp"
#include "ops/engines/line_formula.hpp"
#include "ops/engines/ordering.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/environment.hpp"
#include "ops/operators.hpp"
#include "ops/reduction/byte_softmax.hpp"
#include "ops/reduction/exponential_fold.hpp"
#include "ops/reduction/planar_softmax.hpp"

namespace tilefold::ops {
namespace {

std::size_t softmax_axis(OpContext& op) {
  return resolve_axis(op.integer("axis", op.opset() < 13 ? 1 : -1), op.input(0).rank());
}

/// Before opset 13, the axis and all that follow it count as one.
std::size_t end_of_lines(const OpContext& op, std::size_t axis) {
  return op.opset() < 13 ? op.input(0).rank() : axis + 1;
}

Lines lines_along(const OpContext& op, std::size_t axis) {
  return {op.input(0).shape, axis, end_of_lines(op, axis)};
}

/// The softmax of each column of a dense block, after which there is room for one more row.
void softmax_columns(const KernelTable& kernels, const Block& block) {
  const Block totals{block.data + block.rows * block.columns, 0, 1, block.columns};
  PoolWindows column{.input = block.data, .height = block.rows, .row_stride = block.columns};
  kernels.pool(column, totals);
  kernels.binary(BinaryOp::subtract, view_of(block), view_of(totals), block);
  kernels.activate({Activation::Kind::exp}, block.data, block.row_stride, block);
  column.op = PoolOp::sum;
  kernels.pool(column, totals);
  kernels.binary(BinaryOp::divide, view_of(block), view_of(totals), block);
}

Kernel softmax_lines(OpContext& op, Loops others, SoftmaxLine line) {
  if (has_fast_bytes && op.node().fusion.quantized_output) return byte_softmax(op, std::move(others), line);
  constexpr Index box_size = 4096;
  constexpr double cycles_per_element = 4;
  const Index most_lines = std::max<Index>(box_size / line.size, 16);
  others.cut(most_lines, most_lines);
  // Short lines would leave most lanes idle, so each takes one lane instead.
  const bool in_lanes = line.size <= std::max<Index>(8, op.environment().backend().kernels->lanes);
  const bool contiguous = !in_lanes && line.input_stride == 1 && line.output_stride == 1;
  const Index gathered = contiguous ? 0 : std::min(most_lines, others.columns()) * (line.size + 1);
  op.info.scratch_bytes = static_cast<std::size_t>(gathered) * sizeof(float);

  return [=](const RunContext& run) {
    const Index x_step = others.steps(1).column;
    const Index y_step = others.steps(0).column;
    const double cycles = cycles_per_element * static_cast<double>(line.size);
    others.for_each(run.workers, cycles, [&](const LoopBox& box, int worker) {
      for (Index row = 0; row < box.planes * box.rows; ++row) {
        const float* x = run.input(0) + others.offset(1, box, row / box.rows, row % box.rows);
        float* y = run.output() + others.offset(0, box, row / box.rows, row % box.rows);
        if (contiguous) {
          run.kernels.softmax(x, x_step, {y, y_step, box.columns, line.size});
          continue;
        }
        float* lines = run.workers.scratch(worker);
        if (in_lanes) {
          copy_matrix(run.kernels, line.size, box.columns, {x, line.input_stride, x_step}, lines,
                      {0, box.columns, 1});
          softmax_columns(run.kernels, {lines, box.columns, line.size, box.columns});
          copy_matrix(run.kernels, line.size, box.columns, {lines, box.columns, 1}, y,
                      {0, line.output_stride, y_step});
          continue;
        }
        copy_matrix(run.kernels, box.columns, line.size, {x, x_step, line.input_stride}, lines,
                    {0, line.size, 1});
        run.kernels.softmax(lines, line.size, {lines, line.size, box.columns, line.size});
        copy_matrix(run.kernels, line.size, box.columns, {lines, 1, line.size}, y,
                    {0, line.output_stride, y_step});
      }
    });
  };
}

Kernel planar_softmax(OpContext& op, bool logarithmic) {
  const Value& input = real_input(op, 0);
  const Lines lines = lines_along(op, softmax_axis(op));
  op.traits.layout = Layout::planar;
  op.set_output(input.type, input.shape);
  if (op.shapes_only()) return {};
  return with_real_type(op, [&]<class T>(T) -> Kernel {
    return [compute = PlanarSoftmax<T>(op, lines, logarithmic), source = Source<T>(op, 0),
            output = Sink<T>(op)](const RunContext& run) {
      compute(run, source.read(run), output.data(run));
      output.commit(run);
    };
  });
}

}  // namespace

Kernel softmax(OpContext& op) {
  if (in_float64(op)) return planar_softmax(op, false);
  const Value& input = op.node().fusion.quantized_output ? op.input(0) : op.float_input(0);
  const std::size_t axis = softmax_axis(op);
  const Index size = lines_along(op, axis).size;
  const bool flattens = size != input.shape[axis];
  if (flattens) op.traits.layout = Layout::planar;
  if (axis + 1 == input.rank()) op.traits.kind = kind::LastAxisSoftmax{};
  op.set_output(input.type, input.shape);
  if (op.shapes_only()) return {};

  if (flattens) return softmax_lines(op, Loops({input.count() / size}, {{size}, {size}}), {size, 1, 1});
  Shape others = input.shape;
  others[axis] = 1;
  const Strides& strides = op.output().strides;
  return softmax_lines(op, Loops(others, {strides, input.strides}),
                       {size, input.strides[axis], strides[axis]});
}

Kernel log_softmax(OpContext& op) {
  const Value& input = op.input(0);
  if (input.type != DataType::float32) return planar_softmax(op, true);
  const std::size_t first = softmax_axis(op);
  op.traits.layout = Layout::follows;
  op.set_output(input.type, input.shape);
  if (op.shapes_only()) return {};

  AxisOrder axes;
  for (std::size_t axis = first; axis < end_of_lines(op, first); ++axis) axes.push_back(axis);
  const View lines = packed_view(without_axes(input.shape, axes), order_of(input));
  return [reducer = Reducer(op, axes, lines.strides, ExponentialFold::cycles),
          formula =
              LineFormula(op, lines, {{BinaryOp::subtract, {0}, {1}}, {BinaryOp::subtract, {0, true}, {2}}})](
             const RunContext& run) {
    reducer.run(run, ExponentialFold(), [&](const Totals& totals, Index offset, Index step) {
      for (Index i = 0; i < totals.lines; ++i, offset += step) {
        const auto peak = static_cast<float>(totals.values()[i]);
        formula.statistic(run, 0)[offset] = std::isfinite(peak) ? peak : NAN;
        formula.statistic(run, 1)[offset] = std::log1p(static_cast<float>(totals.second[i]));
      }
    });
    formula.apply(run);
  };
}

Kernel hardmax(OpContext& op) {
  const Value& input = real_input(op, 0);
  const Lines lines = lines_along(op, softmax_axis(op));
  op.set_output(input.type, input.shape);
  if (op.shapes_only()) return {};
  return [=, room = Scratch<Key>(op, lines.size), type = input.type, one = scalar_of(input.type, 1),
          bytes = input.byte_size()](const RunContext& run) {
    std::memset(run.outputs[0], 0, bytes);
    const std::span keys(room.data(run), static_cast<std::size_t>(lines.size));
    for (Index line = 0; line < lines.count(); ++line) {
      read_keys(type, element_at(run.inputs[0], lines.start(line), size_of(type)), lines.inner, keys);
      const Index best = std::ranges::max_element(keys) - keys.begin();
      copy_to(one.bytes(),
              element_at(run.outputs[0], lines.start(line) + best * lines.inner, one.bytes().size()));
    }
  };
}

}  // namespace tilefold::ops
