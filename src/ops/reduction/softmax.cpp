// Softmax, LogSoftmax and Hardmax.
#include <algorithm>
#include <cstring>

#include "gemm/copy.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/operators.hpp"
#include "ops/reduction/planar_softmax.hpp"
#include "ops/reduction/ranking.hpp"

namespace tilefold::ops {
namespace {

std::size_t softmax_axis(OpContext& op) {
  return resolve_axis(op.integer("axis", op.opset() < 13 ? 1 : -1), op.input(0).rank());
}

/// Before opset 13, the axis and all that follow it count as one.
Lines lines_along(const OpContext& op, std::size_t axis) {
  return {op.input(0).shape, axis, op.opset() < 13 ? op.input(0).rank() : axis + 1};
}

/// The axis along which each softmax runs.
struct Line {
  Index size;
  Index input_stride;
  Index output_stride;
};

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

Kernel softmax_lines(OpContext& op, Loops others, Line line) {
  constexpr Index box_size = 4096;
  constexpr double cycles_per_element = 4;
  const Index most_lines = std::max<Index>(box_size / line.size, 16);
  others.cut(most_lines, most_lines);
  // Short lines would leave most lanes idle, so each takes one lane instead.
  const bool in_lanes = line.size <= 8;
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
  const Value& input = op.float_input(0);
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

Kernel log_softmax(OpContext& op) { return planar_softmax(op, true); }

Kernel hardmax(OpContext& op) {
  const Value& input = real_input(op, 0);
  const Lines lines = lines_along(op, softmax_axis(op));
  op.set_output(input.type, input.shape);
  if (op.shapes_only()) return {};
  return [=, reader = KeyReader(op, lines.size, lines.inner), one = scalar_of(input.type, 1),
          bytes = input.byte_size()](const RunContext& run) {
    std::memset(run.outputs[0], 0, bytes);
    for (Index line = 0; line < lines.count(); ++line) {
      const Index best = position_of_largest(reader.read(run, lines.start(line), 0), false);
      std::ranges::copy(one.bytes(), element_at(run.outputs[0], lines.start(line) + best * lines.inner,
                                                one.bytes().size()));
    }
  };
}

}  // namespace tilefold::ops
