// Normalisation of each row: by its mean and deviation, or by its root mean square.
#include <algorithm>

#include "gemm/copy.hpp"
#include "ops/engines/strided_loops.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {
namespace {

/// An input that is combined with every row.
struct RowOperand {
  BinaryOp op;
  std::size_t input;
  Index rows;  ///< it repeats after this many
};

/// An input that varies or repeats in any other way, and so takes a pass of its own.
struct BroadcastOperand {
  BinaryOp op;
  std::size_t input;
  Loops loops;
};

class Normalization {
 public:
  Normalization(OpContext& op, Index axis, bool centres, float epsilon)
      : shape_(op.float_input(0).shape),
        axis_(resolve_axis(axis, shape_.size())),
        rows_(count_between(shape_, 0, axis_)),
        size_(count_between(shape_, axis_, shape_.size())),
        centres_(centres),
        epsilon_(op.real("epsilon", epsilon)) {
    op.set_output(DataType::float32, shape_);
    Shape moments = shape_;
    std::fill(moments.begin() + static_cast<Index>(axis_), moments.end(), 1);
    op.set_output(DataType::float32, moments, mean_output);
    op.set_output(DataType::float32, moments, factor_output);
    op.info.scratch_bytes = 2 * static_cast<std::size_t>(size_) * sizeof(float);
  }

  /// Adds an input to x first. Output 3 receives the sum.
  void add_before(OpContext& op, std::size_t input) {
    if (!op.has_input(input)) return;
    const std::optional<Index> rows = whole_rows(op, input);
    if (!rows) fail("input ", quote(op.input(input).name), " must hold whole rows of ", shape_);
    before_.push_back({BinaryOp::add, input, *rows});
    op.set_output(DataType::float32, shape_, sum_output);
  }

  void apply_after(const OpContext& op, BinaryOp how, std::size_t input) {
    if (!op.has_input(input)) return;
    if (const std::optional<Index> rows = whole_rows(op, input); rows && last_.empty()) {
      after_.push_back({how, input, *rows});
    } else {
      const Strides strides = broadcast_strides(planar_view(op.input(input).shape), shape_);
      last_.push_back({how, input, Loops(shape_, {planar_view(shape_).strides, strides})});
    }
  }

  void operator()(const RunContext& run) const {
    run.workers.parallel_for(rows_, 100 + static_cast<double>(size_) / 2, [&](Range share, int worker) {
      for (Index row = share.begin; row < share.end; ++row) normalize(run, row, run.workers.scratch(worker));
    });
    if (run.outputs[0] == nullptr) return;
    for (const BroadcastOperand& operand : last_) {
      const Loops& loops = operand.loops;
      loops.for_each_row([&](const LoopBox& box) {
        const Block y{run.output() + loops.offset(0, box), 0, 1, box.columns};
        const float* other = run.input(operand.input) + loops.offset(1, box);
        run.kernels.binary(operand.op, view_of(y), {other, 0, loops.steps(1).column}, y);
      });
    }
  }

 private:
  static constexpr std::size_t mean_output = 1;
  static constexpr std::size_t factor_output = 2;
  static constexpr std::size_t sum_output = 3;

  /// How many rows an input has, if its shape is the end of x's.
  [[nodiscard]] std::optional<Index> whole_rows(const OpContext& op, std::size_t input) const {
    const Value& value = op.float_input(input);
    require(broadcast_shape(value.shape, shape_) == shape_, "input ", quote(value.name), " of shape ",
            value.shape, " does not broadcast to ", shape_);
    if (rows_ * size_ == 0) return 1;
    const auto first = std::ranges::find_if(value.shape, [](Index size) { return size != 1; });
    if (value.count() < size_ ||
        !std::equal(first, value.shape.end(), shape_.end() - (value.shape.end() - first)))
      return {};
    return value.count() / size_;
  }

  void normalize(const RunContext& run, Index row, float* scratch) const {
    const auto output = [&](std::size_t index, Index width, float* otherwise) {
      return index < run.outputs.size() && run.outputs[index] != nullptr ? run.output(index) + row * width
                                                                         : otherwise;
    };
    const float* x = run.input(0) + row * size_;
    const auto row_of = [&](const RowOperand& operand) {
      return run.input(operand.input) + row % operand.rows * size_;
    };
    for (const RowOperand& operand : before_) {
      float* sum = output(sum_output, size_, scratch);
      run.kernels.binary(operand.op, {x}, {row_of(operand)}, {sum, 0, 1, size_});
      x = sum;
    }
    RowNormalization how{centres_, epsilon_};
    for (const RowOperand& operand : after_)
      (operand.op == BinaryOp::add ? how.bias : how.gain) = row_of(operand);
    const auto [mean, factor] = run.kernels.normalize(how, x, output(0, size_, scratch + size_), size_);
    float unused = 0;
    *output(mean_output, 1, &unused) = mean;
    *output(factor_output, 1, &unused) = factor;
  }

  Shape shape_;
  std::size_t axis_;
  Index rows_;
  Index size_;
  bool centres_;
  float epsilon_;
  std::vector<RowOperand> before_;
  std::vector<RowOperand> after_;
  std::vector<BroadcastOperand> last_;
};

Kernel plain(OpContext& op, bool centres) {
  require(op.output_count() <= (centres ? 3 : 1), "it has too many outputs");
  op.ignore("stash_type");
  const auto [axis, epsilon] = op.node().internal ? op.parameters<NormalizationParameters>()
                                                  : NormalizationParameters{op.integer("axis", -1), 1e-5F};
  Normalization kernel(op, axis, centres, epsilon);
  kernel.apply_after(op, BinaryOp::multiply, 1);
  kernel.apply_after(op, BinaryOp::add, 2);
  return op.shapes_only() ? Kernel() : kernel;
}

/// The inputs are x, skip, gain, a shift if it centres, and a bias for x.
Kernel with_skip(OpContext& op, bool centres) {
  require(op.has_input(1), "the skipped input is missing");
  Normalization kernel(op, -1, centres, 1e-12F);
  kernel.add_before(op, 1);
  kernel.add_before(op, centres ? 4 : 3);
  kernel.apply_after(op, BinaryOp::multiply, 2);
  if (centres) kernel.apply_after(op, BinaryOp::add, 3);
  return op.shapes_only() ? Kernel() : kernel;
}

}  // namespace

Kernel layer_normalization(OpContext& op) { return plain(op, true); }
Kernel rms_normalization(OpContext& op) { return plain(op, false); }
Kernel skip_layer_normalization(OpContext& op) { return with_skip(op, true); }
Kernel skip_rms_normalization(OpContext& op) { return with_skip(op, false); }

}  // namespace tilefold::ops
