// Reductions, and the global pools, which are reductions too.
#include <algorithm>
#include <cmath>

#include "gemm/long_sums.hpp"
#include "ops/engines/combine.hpp"
#include "ops/engines/strided_loops.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// The order matters: those up to `max` have vector kernels, those up to `prod` leave a single element
/// unchanged, and those from `l2` on need floating point.
enum class Reduction : std::uint8_t { sum, mean, max, min, prod, l1, sum_square, l2, log_sum, log_sum_exp };

bool adds(Reduction reduction) {
  return reduction <= Reduction::mean || (reduction >= Reduction::l1 && reduction <= Reduction::log_sum);
}

/// The input's axes, in two sets. Each shape has 1 on the axes of the other.
struct Partition {
  Shape kept;
  Shape reduced;
  Strides input_strides;
  Strides output_strides;  ///< on the input's axes
};

/// Float32 on the kernel table, where the layout allows; otherwise nothing.
Kernel reduce_vectors(const Partition& axes, Reduction reduction) {
  Loops outputs(axes.kept, {axes.input_strides, axes.output_strides});
  const Loops window(axes.reduced, {axes.input_strides});
  const Index count = checked_product(axes.reduced);
  if (reduction > Reduction::max || count == 0 || window.depth() > 2) return {};
  const float divisor = reduction == Reduction::mean ? static_cast<float>(count) : 1;
  const double cycles = static_cast<double>(count) / 4;

  if (reduction != Reduction::max && window.depth() == 1 && window.steps(0).column == 1) {
    outputs.cut(64, 64);
    return [=](const RunContext& run) {
      outputs.for_each(run.workers, cycles, [&](const LoopBox& box, int) {
        for (Index line = 0; line < box.planes * box.rows; ++line) {
          const float* x = run.input(0) + outputs.offset(0, box, line / box.rows, line % box.rows);
          float* y = run.output() + outputs.offset(1, box, line / box.rows, line % box.rows);
          for (Index i = 0; i < box.columns; ++i) {
            y[i * outputs.steps(1).column] =
                run.kernels.sum(x + i * outputs.steps(0).column, count) / divisor;
          }
        }
      });
    };
  }

  if (outputs.steps(0).column != 1 || outputs.steps(1).column != 1) return {};
  outputs.cut(64, 64);
  const PoolWindows windows{.op = reduction == Reduction::max ? PoolOp::max : PoolOp::sum,
                            .step = outputs.steps(0).row,
                            .height = window.rows(),
                            .width = window.columns(),
                            .row_stride = window.steps(0).row,
                            .pixel_stride = window.steps(0).column};
  return [=](const RunContext& run) {
    outputs.for_each(run.workers, cycles, [&](const LoopBox& box, int) {
      PoolWindows part = windows;
      for (Index plane = 0; plane < box.planes; ++plane) {
        part.input = run.input(0) + outputs.offset(0, box, plane);
        const Block y{run.output() + outputs.offset(1, box, plane), outputs.steps(1).row, box.rows,
                      box.columns};
        part.op == PoolOp::sum ? average_windows(run.kernels, part, divisor, y) : run.kernels.pool(part, y);
      }
    });
  };
}

/// log(exp(a) + exp(b)), which cannot overflow.
double add_logarithms(double a, double b) {
  const double high = larger(a, b);
  return std::isfinite(high) ? high + std::log1p(std::exp(-std::abs(a - b))) : high;
}

/// Takes a row of elements into totals that are `step` apart.
template <class Wide>
void accumulate(Reduction reduction, std::span<const Wide> row, Wide* totals, Index step) {
  const auto with = [&](const auto& combine) {
    for (const Wide x : row) {
      *totals = static_cast<Wide>(combine(*totals, x));
      totals += step;
    }
  };
  switch (reduction) {
    case Reduction::max: return with(larger);
    case Reduction::min: return with(smaller);
    case Reduction::prod: return with(wrapping_product);
    case Reduction::l1:
      return with(
          [](Wide sum, Wide x) { return x > 0 ? wrapping(sum) + wrapping(x) : wrapping(sum) - wrapping(x); });
    case Reduction::l2:
    case Reduction::sum_square:
      return with([](Wide sum, Wide x) { return wrapping_sum(sum, wrapping_product(x, x)); });
    case Reduction::log_sum_exp:
      if constexpr (std::is_floating_point_v<Wide>) with(add_logarithms);
      return;
    default: return with(wrapping_sum);
  }
}

template <class Wide>
Wide finish(Reduction reduction, Wide total, Index count) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (reduction == Reduction::l2) return std::sqrt(total);
    if (reduction == Reduction::log_sum) return std::log(total);
  }
  return reduction == Reduction::mean ? total / static_cast<Wide>(count) : total;
}

/// What a reduction of no elements gives.
template <class Wide>
Wide neutral(Reduction reduction, DataType type) {
  if (reduction == Reduction::log_sum_exp) reduction = Reduction::max;
  if (reduction != Reduction::max && reduction != Reduction::min) return reduction == Reduction::prod ? 1 : 0;
  if constexpr (std::is_floating_point_v<Wide>) {
    return reduction == Reduction::max ? -HUGE_VAL : HUGE_VAL;
  } else {
    using enum DataType;
    const bool is_signed = type == int8 || type == int16 || type == int32 || type == int64;
    const std::uint64_t highest = ~std::uint64_t{0} >> (64 - 8 * size_of(type) + (is_signed ? 1 : 0));
    const std::uint64_t lowest = is_signed ? ~highest : 0;
    return static_cast<Wide>(reduction == Reduction::max ? lowest : highest);
  }
}

/// Any type and layout: totals gather in scratch memory while the input streams past.
template <class Wide>
Kernel reduce_wide(OpContext& op, const Partition& axes, Reduction reduction) {
  constexpr Index row_size = 256;
  const DataType type = op.input(0).type;
  const View totals_view = planar_view(axes.kept);
  const Index total_count = totals_view.count();
  const Index count = checked_product(axes.reduced);
  require(count > 0 || reduction != Reduction::mean || is_floating(type),
          "a mean of no integers is undefined");
  Loops inputs(op.input(0).shape, {axes.input_strides, broadcast_strides(totals_view, axes.kept)});
  inputs.cut(row_size, max_size);
  const Loops outputs(axes.kept, {totals_view.strides, axes.output_strides});
  // Doubles have no wider type to be summed in, so their sums are compensated.
  const bool compensates = type == DataType::float64 && adds(reduction);
  op.info.scratch_bytes =
      static_cast<std::size_t>(row_size + (compensates ? 2 : 1) * total_count) * sizeof(Wide);

  return [=](const RunContext& run) {
    Wide* row = run.workers.scratch<Wide>(0);
    Wide* totals = row + row_size;
    Wide* parts = compensates ? totals + total_count : totals;
    std::fill(totals, parts + total_count, neutral<Wide>(reduction, type));
    inputs.for_each_row([&](const LoopBox& box) {
      widen<Wide>(type, element_at(run.inputs[0], inputs.offset(0, box), size_of(type)),
                  inputs.steps(0).column, {row, static_cast<std::size_t>(box.columns)});
      const Index first = inputs.offset(1, box);
      const Index step = inputs.steps(1).column;
      accumulate<Wide>(reduction, {row, static_cast<std::size_t>(box.columns)}, parts + first, step);
      if constexpr (std::is_floating_point_v<Wide>) {
        const Index touched = step == 0 ? 1 : box.columns;
        for (Index i = 0; compensates && i < touched; ++i)
          carry(totals[first + i * step], parts[first + i * step]);
      }
    });
    for (Index i = 0; i < total_count; ++i) totals[i] = finish(reduction, totals[i], count);
    outputs.for_each_row([&](const LoopBox& box) {
      narrow<Wide>({totals + outputs.offset(0, box), static_cast<std::size_t>(box.columns)}, type,
                   element_at(run.outputs[0], outputs.offset(1, box), size_of(type)),
                   outputs.steps(1).column);
    });
  };
}

Kernel reduce(OpContext& op, Reduction reduction, const AxisOrder& reduced, bool keep_axes) {
  const Value& input = op.input(0);
  Partition axes{input.shape, Shape(input.rank(), 1), input.strides, Strides(input.rank())};
  for (const std::size_t axis : reduced) std::swap(axes.kept[axis], axes.reduced[axis]);
  AxisOrder remaining = planar_order(input.rank());
  if (!keep_axes)
    std::erase_if(remaining, [&](std::size_t axis) { return std::ranges::count(reduced, axis) > 0; });
  op.set_output(input.type, permuted({axes.kept, input.strides}, remaining).shape);
  if (op.shapes_only()) return {};

  for (std::size_t i = 0; i < remaining.size(); ++i)
    axes.output_strides[remaining[i]] = op.output().strides[i];
  if (input.type == DataType::float32) {
    if (Kernel kernel = reduce_vectors(axes, reduction)) return kernel;
  }
  if (reduction >= Reduction::l2) return reduce_wide<double>(op, axes, reduction);
  return with_wide_type(input.type, [&]<class Wide>(Wide) { return reduce_wide<Wide>(op, axes, reduction); });
}

Kernel reduce_listed_axes(OpContext& op, Reduction reduction, int axes_input_since) {
  const bool keep_axes = op.flag("keepdims", true);
  const bool empty_means_none = op.opset() >= axes_input_since && op.flag("noop_with_empty_axes");
  const auto listed = op.moved_integers("axes", 1, axes_input_since).value_or(std::vector<Index>{});
  if (listed.empty() && empty_means_none) {
    return reduction <= Reduction::prod ? identity(op) : reduce(op, reduction, {}, true);
  }
  const std::size_t rank = op.input(0).rank();
  return reduce(op, reduction, listed.empty() ? planar_order(rank) : resolve_axes(listed, rank), keep_axes);
}

Kernel global_pool(OpContext& op, Reduction reduction) {
  AxisOrder axes = planar_order(op.input(0).rank());
  require(axes.size() >= 2, "the input must have at least 2 axes, but is ", op.input(0).shape);
  axes.erase(axes.begin(), axes.begin() + 2);
  return reduce(op, reduction, axes, true);
}

}  // namespace

Kernel reduce_sum(OpContext& op) { return reduce_listed_axes(op, Reduction::sum, 13); }
Kernel reduce_mean(OpContext& op) { return reduce_listed_axes(op, Reduction::mean, 18); }
Kernel reduce_max(OpContext& op) { return reduce_listed_axes(op, Reduction::max, 18); }
Kernel reduce_min(OpContext& op) { return reduce_listed_axes(op, Reduction::min, 18); }
Kernel reduce_prod(OpContext& op) { return reduce_listed_axes(op, Reduction::prod, 18); }
Kernel reduce_l1(OpContext& op) { return reduce_listed_axes(op, Reduction::l1, 18); }
Kernel reduce_l2(OpContext& op) { return reduce_listed_axes(op, Reduction::l2, 18); }
Kernel reduce_sum_square(OpContext& op) { return reduce_listed_axes(op, Reduction::sum_square, 18); }
Kernel reduce_log_sum(OpContext& op) { return reduce_listed_axes(op, Reduction::log_sum, 18); }
Kernel reduce_log_sum_exp(OpContext& op) { return reduce_listed_axes(op, Reduction::log_sum_exp, 18); }
Kernel global_average_pool(OpContext& op) { return global_pool(op, Reduction::mean); }
Kernel global_max_pool(OpContext& op) { return global_pool(op, Reduction::max); }

}  // namespace tilefold::ops
