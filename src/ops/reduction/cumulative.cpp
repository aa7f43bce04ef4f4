// Operators that walk along one axis: running totals and reversals.
#include <cstring>

#include "ops/engines/combine.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

Kernel running_total(OpContext& op, bool multiplies) {
  const Value& input = op.input(0);
  const bool exclusive = op.flag("exclusive");
  const bool reverse = op.flag("reverse");
  op.set_output(input.type, input.shape);
  const Lines lines(input.shape, resolve_axis(constant_integer(op, 1), input.rank()));
  if (op.shapes_only()) return {};
  return with_wide_type(input.type, [&]<class Wide>(Wide) -> Kernel {
    const Source<Wide> source(op, 0);
    return [=, output = Sink<Wide>(op)](const RunContext& run) {
      const Wide* x = source.read(run);
      Wide* y = output.data(run);
      for (Index line = 0; line < lines.count(); ++line) {
        Wide total = multiplies ? 1 : 0;
        for (Index i = 0, start = lines.start(line); i < lines.size; ++i) {
          const Index at = start + (reverse ? lines.size - 1 - i : i) * lines.inner;
          const Wide next = multiplies ? wrapping_product(total, x[at]) : wrapping_sum(total, x[at]);
          y[at] = exclusive ? total : next;
          total = next;
        }
      }
      output.commit(run);
    };
  });
}

}  // namespace

Kernel cum_sum(OpContext& op) { return running_total(op, false); }
Kernel cum_prod(OpContext& op) { return running_total(op, true); }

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
