// Operators that walk along one axis: running totals and reversals.
#include <algorithm>
#include <cstring>

#include "ops/engines/combine.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Running totals along an axis. Float32 sums are kept in doubles, as a long one would lose digits.
template <class T, const auto& combine>
class Scan {
 public:
  Scan(OpContext& op, const Lines& lines, bool exclusive, bool reverse, T neutral)
      : lines_(lines),
        width_(lines.inner < 8 ? 1 : even_block(lines.inner, widest, 16)),
        step_(reverse ? -lines.inner : lines.inner),
        exclusive_(exclusive),
        neutral_(neutral),
        source_(op, 0),
        output_(op) {}

  void operator()(const RunContext& run) const {
    const T* x = source_.read(run);
    T* y = output_.data(run);
    const Index strips = ceil_div(lines_.inner, width_);
    const double cycles = static_cast<double>(lines_.size) * (3 + static_cast<double>(width_) / 2);
    run.workers.parallel_for(lines_.outer * strips, cycles, [&](Range share, int) {
      for (Index strip = share.begin; strip < share.end; ++strip) {
        const Index column = strip % strips * width_;
        const Index width = std::min(width_, lines_.inner - column);
        const Index start =
            (strip / strips * lines_.size + (step_ < 0 ? lines_.size - 1 : 0)) * lines_.inner + column;
        // An exclusive total is the inclusive one of the step before.
        if (exclusive_) std::fill_n(y + start, width, neutral_);
        const Index count = lines_.size - (exclusive_ ? 1 : 0);
        if (count == 0) continue;
        T* to = y + start + (exclusive_ ? step_ : 0);
        width_ == 1 ? scan_line(x + start, to, count) : scan_strip(run.kernels, x + start, to, count, width);
      }
    });
    output_.commit(run);
  }

 private:
  using Total = std::conditional_t<std::is_same_v<T, float>, double, T>;
  static constexpr Index widest = 512;

  void scan_line(const T* x, T* y, Index count) const {
    Total total = neutral_;
    for (Index i = 0, step = step_; i < count; ++i) {
      total = combine(total, Total{x[i * step]});
      y[i * step] = static_cast<T>(total);
    }
  }

  /// Lines that lie side by side advance together.
  void scan_strip(const KernelTable& kernels, const T* x, T* y, Index count, Index width) const {
    Total totals[widest];
    std::fill_n(totals, width, neutral_);
    for (Index i = 0; i < count; ++i) {
      if constexpr (std::is_same_v<T, float>) {
        kernels.arrays.run_sums(x + i * step_, totals, y + i * step_, width);
      } else {
        combiner<combine>(data_type_of<T>)(i == 0 ? totals : y + (i - 1) * step_, x + i * step_,
                                           y + i * step_, width);
      }
    }
  }

  Lines lines_;
  Index width_;  ///< of a strip of lines
  Index step_;
  bool exclusive_;
  T neutral_;
  Source<T> source_;
  Sink<T> output_;
};

template <const auto& combine, int neutral>
Kernel running_total(OpContext& op) {
  const Value& input = op.input(0);
  const bool exclusive = op.flag("exclusive");
  const bool reverse = op.flag("reverse");
  op.set_output(input.type, input.shape);
  const Lines lines(input.shape, resolve_axis(constant_integer(op, 1), input.rank()));
  if (op.shapes_only()) return {};
  if constexpr (neutral == 0) {
    if (input.type == DataType::float32) return Scan<float, combine>(op, lines, exclusive, reverse, neutral);
  }
  if (is_floating(input.type)) return Scan<double, combine>(op, lines, exclusive, reverse, neutral);
  return Scan<std::int64_t, combine>(op, lines, exclusive, reverse, neutral);
}

}  // namespace

Kernel cum_sum(OpContext& op) { return running_total<wrapping_sum, 0>(op); }
Kernel cum_prod(OpContext& op) { return running_total<wrapping_product, 1>(op); }

Kernel reverse_sequence(OpContext& op) {
  const Value& input = op.input(0);
  require_rank(input, 2);
  const std::size_t batch_axis = resolve_axis(op.integer("batch_axis", 1), 2);
  const std::size_t time_axis = resolve_axis(op.integer("time_axis", 0), 2);
  require(batch_axis != time_axis, "attributes 'batch_axis' and 'time_axis' must differ");
  const Index batch = input.shape[batch_axis];
  const Index steps = input.shape[time_axis];
  require_shape(index_input(op, 1), {batch});
  op.set_output(input.type, input.shape);
  if (op.shapes_only()) return {};

  const std::size_t bytes = input.byte_size() / static_cast<std::size_t>(batch * steps);
  return [=, source = Source<std::int64_t>(op, 1)](const RunContext& run) {
    const std::int64_t* lengths = source.read(run);
    for (Index item = 0; item < batch; ++item) {
      require(lengths[item] >= 0 && lengths[item] <= steps, "a sequence of ", steps,
              " steps cannot have length ", lengths[item]);
      const auto length = static_cast<Index>(lengths[item]);
      const auto at = [&](Index step) { return time_axis == 0 ? step * batch + item : item * steps + step; };
      for (Index step = 0; step < steps; ++step) {
        std::memcpy(element_at(run.outputs[0], at(step), bytes),
                    element_at(run.inputs[0], at(step < length ? length - 1 - step : step), bytes), bytes);
      }
    }
  };
}

}  // namespace tilefold::ops
