// The rarer normalisations, which have no weights.
#include <algorithm>
#include <cmath>

#include "gemm/long_sums.hpp"
#include "ops/engines/line_formula.hpp"
#include "ops/engines/plain_fold.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/normalization/moments.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

/// Overwrites `bases`.
void divide_by_power(const KernelTable& kernels, const float* x, float* bases, float exponent,
                     const Block& y) {
  if (exponent == 0.75F) {  // nearly always
    const Block roots{bases, y.columns, 1, y.columns};
    kernels.activate({Activation::Kind::sqrt}, bases, y.columns, roots);
    kernels.binary(BinaryOp::divide, {x}, {bases}, y);
    kernels.activate({Activation::Kind::sqrt}, bases, y.columns, roots);
    kernels.binary(BinaryOp::divide, {y.data}, {bases}, y);
    return;
  }
  for (Index i = 0; i < y.columns; ++i) y.data[i] = x[i] / std::pow(bases[i], exponent);
}

Kernel lrn_doubles(const Lines& lines, Index size, double alpha, double beta, double bias) {
  return [=](const RunContext& run) {
    for (Index line = 0; line < lines.count(); ++line) {
      const double* x = run.input<double>(0) + lines.start(line);
      double* y = run.output<double>() + lines.start(line);
      for (Index c = 0; c < lines.size; ++c) {
        const Range window =
            Range{c - (size - 1) / 2, c + size / 2 + 1}.clamped(lines.size).scaled(lines.inner);
        double squares = 0;
        for (Index i = window.begin; i < window.end; i += lines.inner) squares += x[i] * x[i];
        y[c * lines.inner] =
            x[c * lines.inner] / std::pow(bias + alpha / static_cast<double>(size) * squares, beta);
      }
    }
  };
}

/// y = x * scale / (norm * scale) + zero. The scale keeps the divisor a normal float. Where the norm is 0,
/// the zero is positive, which clears the signs of the others.
Kernel divide_by_norms(OpContext& op, std::size_t axis, Index p) {
  const Value& input = op.input(0);
  const View lines = packed_view(without_axes(input.shape, {axis}), order_of(input));
  const Formula steps{
      {BinaryOp::multiply, {0}, {1}}, {BinaryOp::divide, {0, true}, {2}}, {BinaryOp::add, {1, true}, {3}}};
  return [p, reducer = Reducer(op, {axis}, lines.strides, 1),
          formula = LineFormula(op, lines, steps)](const RunContext& run) {
    const PlainFold fold(DataType::float64, combine_rows<wrapping_sum, double>,
                         p == 1 ? magnitudes : squares);
    reducer.run(run, fold, [&](const Totals& totals, Index offset, Index step) {
      for (Index i = 0; i < totals.lines; ++i, offset += step) {
        const double norm = p == 1 ? totals.values()[i] : std::sqrt(totals.values()[i]);
        const float scale = norm > 0x1p127 ? 0x1p-48F : 1;
        formula.statistic(run, 0)[offset] = scale;
        formula.statistic(run, 1)[offset] = norm == 0 ? 1 : static_cast<float>(norm * scale);
        formula.statistic(run, 2)[offset] = norm == 0 ? 0.0F : -0.0F;
      }
    });
    formula.apply(run);
  };
}

}  // namespace

Kernel lrn(OpContext& op) {
  const Value& input = layer_input(op, 0);
  require_rank(input, 2);
  const Index size = op.integer("size");
  require(size > 0, "attribute 'size' must be positive");
  const float alpha = op.real("alpha", 1e-4F);
  const float beta = op.real("beta", 0.75F);
  const float bias = op.real("bias", 1);
  op.set_output(input.type, input.shape);
  if (in_float64(op)) op.traits.layout = Layout::planar;
  if (op.shapes_only()) return {};
  if (in_float64(op)) return lrn_doubles({input.shape, 1}, size, alpha, beta, bias);

  const float scale = alpha / static_cast<float>(size);
  const Index channels = input.shape[1];
  const Index before = std::min((size - 1) / 2, channels);
  const Index taps = before + 1 + std::min(size / 2, channels);
  const Scratch<float> square_rows(op, channels + taps);
  const Scratch<float> base_rows(op, channels);
  return [=, pixels = input.count() / channels, x_stride = required_pixel_stride(input),
          y_stride = required_pixel_stride(op.output())](const RunContext& run) {
    run.workers.parallel_for(pixels, 4 * static_cast<double>(channels), [&](Range share, int worker) {
      float* squares = square_rows.data(run, worker);
      const Block bases{base_rows.data(run, worker), channels, 1, channels};
      std::fill_n(squares, channels + taps, 0.0F);
      for (Index pixel = share.begin; pixel < share.end; ++pixel) {
        const float* x = run.input(0) + pixel * x_stride;
        run.kernels.binary(BinaryOp::multiply, {x}, {x}, {squares + before, channels, 1, channels});
        sum_windows(run.kernels,
                    {.op = PoolOp::sum, .input = squares, .width = taps, .pixel_stride = 1, .scale = scale},
                    bases);
        run.kernels.binary(BinaryOp::add, {bases.data}, {&bias, 0, 0}, bases);
        divide_by_power(run.kernels, x, bases.data, beta,
                        {run.output() + pixel * y_stride, channels, 1, channels});
      }
    });
  };
}

Kernel lp_normalization(OpContext& op) {
  const Value& input = real_input(op, 0);
  const std::size_t axis = resolve_axis(op.integer("axis", -1), input.rank());
  const Lines lines(input.shape, axis);
  const Index p = op.integer("p", 2);
  require(p == 1 || p == 2, "attribute 'p' must be 1 or 2");
  op.set_output(input.type, input.shape);
  if (input.type == DataType::float32) op.traits.layout = Layout::follows;
  if (op.shapes_only()) return {};
  if (input.type == DataType::float32) return divide_by_norms(op, axis, p);
  return [=, source = Source<double>(op, 0), output = Sink<double>(op)](const RunContext& run) {
    const double* all = source.read(run);
    for (Index line = 0; line < lines.count(); ++line) {
      const double* x = all + lines.start(line);
      double* y = output.data(run) + lines.start(line);
      const Index end = lines.size * lines.inner;
      double norm = 0;
      for (Index i = 0; i < end; i += lines.inner) norm += p == 1 ? std::abs(x[i]) : x[i] * x[i];
      if (p == 2) norm = std::sqrt(norm);
      for (Index i = 0; i < end; i += lines.inner) y[i] = norm == 0 ? 0 : x[i] / norm;
    }
    output.commit(run);
  };
}

Kernel mean_variance_normalization(OpContext& op) {
  const Value& input = real_input(op, 0);
  const AxisOrder axes =
      resolve_axes(op.integers("axes").value_or(std::vector<Index>{0, 2, 3}), input.rank());
  const double epsilon = op.opset() >= 29 ? op.real("epsilon", 1e-9F) : 1e-9F;
  op.set_output(input.type, input.shape);
  if (op.shapes_only()) return {};

  Shape kept = input.shape;
  for (const std::size_t axis : axes.empty() ? planar_order(input.rank()) : axes) kept[axis] = 1;
  return [=, moments = Moments(op, input.shape, kept), source = Source<double>(op, 0),
          output = Sink<double>(op)](const RunContext& run) {
    const double* x = source.read(run);
    moments.measure(run, x);
    moments.standardize(run, x, output.data(run), 0, epsilon);
    output.commit(run);
  };
}

}  // namespace tilefold::ops
