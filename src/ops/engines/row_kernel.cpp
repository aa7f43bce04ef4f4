#include "ops/engines/row_kernel.hpp"

#include <algorithm>
#include <utility>

#include "ops/engines/staging.hpp"
#include "ops/engines/strided_copy.hpp"

namespace tilefold {
namespace {

/// Treats each plane of a box as one dense row.
class RowKernel {
 public:
  RowKernel(OpContext& op, RowMap map, Loops loops)
      : function_(std::move(map.function)),
        loops_(std::move(loops)),
        operands_(map.input_types.size() + 1),
        pointers_(op, std::ssize(map.input_types)) {
    std::size_t bytes = 0;
    for (std::size_t index = 0; index < operands_.size(); ++index) {
      const Value& value = index == 0 ? op.output() : op.input(index - 1);
      const DataType working = index == 0 ? map.result_type : map.input_types[index - 1];
      operands_[index] = {value.type, working, index > 0 && value.count() == 1};
      bytes += std::max(size_of(value.type), size_of(working));
    }
    // Boxes are as large as L1 allows, as finding one costs as much as moving a few hundred bytes.
    constexpr std::size_t box_bytes = 24 << 10;
    box_size_ = round_up(std::min(static_cast<Index>(box_bytes / bytes) + 1, op.output().count()), 16);
    loops_.cut(box_size_, box_size_);
    cycles_ = map.cycles + static_cast<double>(bytes) / 32;
    slots_.emplace(op, (std::ssize(operands_) + 1) * box_size_);
  }

  void operator()(const RunContext& run) const {
    // All workers read a scalar from the first one's slot, where it is repeated only once.
    for (std::size_t index = 1; index < operands_.size(); ++index) {
      const Operand& input = operands_[index];
      if (!input.is_scalar) continue;
      convert(input.stored, run.inputs[index - 1], 0, input.working, slot(run, 0, index), 1, box_size_);
    }
    const auto compute_planes = [&](const LoopBox& box, int worker) {
      for (Index plane = 0; plane < box.planes; ++plane) compute(run, box, plane, worker);
    };
    loops_.for_each(run.workers, cycles_, compute_planes, run.region);
  }

 private:
  struct Operand {
    DataType stored;
    DataType working;
    bool is_scalar;
  };

  /// Each operand has one, and a last one holds what is yet to be converted or scattered.
  [[nodiscard]] std::byte* slot(const RunContext& run, int worker, std::size_t index) const {
    return reinterpret_cast<std::byte*>(slots_->data(run, worker) + static_cast<Index>(index) * box_size_);
  }

  [[nodiscard]] bool is_dense(std::size_t operand, const LoopBox& box) const {
    const Steps steps = loops_.steps(operand);
    return steps.column == 1 && (box.rows == 1 || steps.row == box.columns);
  }

  [[nodiscard]] const std::byte* fetch(const RunContext& run, const LoopBox& box, Index plane, int worker,
                                       std::size_t index) const {
    const auto [stored, working, is_scalar] = operands_[index];
    if (is_scalar) return slot(run, 0, index);
    const std::byte* data =
        run.input_at<std::byte>(index - 1, loops_.offset(index, box, plane), size_of(stored));
    if (!is_dense(index, box)) {
      std::byte* gathered = slot(run, worker, stored == working ? index : operands_.size());
      copy_matrix(run.kernels, size_of(stored), box.rows, box.columns, data, loops_.steps(index), gathered,
                  {0, box.columns, 1});
      data = gathered;
    }
    if (stored == working) return data;
    convert(stored, data, 1, working, slot(run, worker, index), 1, box.rows * box.columns);
    return slot(run, worker, index);
  }

  void compute(const RunContext& run, const LoopBox& box, Index plane, int worker) const {
    const void** inputs = pointers_.data(run, worker);
    for (std::size_t index = 1; index < operands_.size(); ++index)
      inputs[index - 1] = fetch(run, box, plane, worker, index);
    const Operand& result = operands_[0];
    const std::size_t width = size_of(result.stored);
    const Index count = box.rows * box.columns;
    std::byte* output = run.output_at<std::byte>(loops_.offset(0, box, plane), width);
    std::byte* dense = is_dense(0, box) ? output : slot(run, worker, operands_.size());
    std::byte* computed = result.stored == result.working ? dense : slot(run, worker, 0);
    function_({inputs, computed, count, run.kernels});
    if (computed != dense) convert(result.working, computed, 1, result.stored, dense, 1, count);
    if (dense != output)
      copy_matrix(run.kernels, width, box.rows, box.columns, dense, {0, box.columns, 1}, output,
                  loops_.steps(0));
  }

  SharedFunction<void(const Rows&)> function_;
  Loops loops_;
  std::vector<Operand> operands_;  ///< the output first
  Scratch<const void*> pointers_;
  std::optional<Scratch<double>> slots_;
  Index box_size_ = 0;
  double cycles_ = 0;
};

}  // namespace

Kernel row_kernel(OpContext& op, RowMap map, Loops loops) {
  return RowKernel(op, std::move(map), std::move(loops));
}

}  // namespace tilefold
