#include "ops/engines/line_formula.hpp"

#include <utility>

#include "ops/engines/formula_kernel.hpp"

namespace tilefold {

LineFormula::LineFormula(OpContext& op, const View& statistics, Formula formula)
    : count_(statistics.count()), memory_(op, Index{most_statistics} * count_) {
  const Value& input = op.input(0);
  std::vector<Strides> strides(2 + most_statistics, broadcast_strides(statistics, input.shape));
  strides[0] = op.output().strides;
  strides[1] = input.strides;
  kernel_ = formula_kernel(op, std::move(formula), {}, Loops(input.shape, strides), {});
}

void LineFormula::apply(const RunContext& run) const {
  const auto bytes = [&](Index index) { return reinterpret_cast<const std::byte*>(statistic(run, index)); };
  const std::byte* terms[1 + most_statistics] = {run.inputs[0], bytes(0), bytes(1), bytes(2)};
  kernel_({terms, run.outputs, run.workers, run.kernels});
}

}  // namespace tilefold
