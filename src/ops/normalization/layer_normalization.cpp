// Normalisation of each row: by its mean and deviation, or by its root mean square.
#include <algorithm>
#include <cmath>

#include "gemm/copy.hpp"
#include "ops/internal.hpp"
#include "ops/normalization/moments.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

constexpr std::size_t mean_output = 1;
constexpr std::size_t factor_output = 2;
constexpr std::size_t sum_output = 3;

/// What a node asks for: y = normalised(x + the inputs `before`) * gain + bias. Any of these may be omitted.
struct RowProblem {
  Index axis;
  bool centres;
  float epsilon;
  std::vector<std::size_t> before;
  std::size_t gain;
  std::size_t bias;
  DataType statistics = DataType::float32;
};

void require_broadcast(const Value& value, const Shape& shape) {
  require(broadcast_shape(value.shape, shape) == shape, "input ", quote(value.name), " of shape ",
          value.shape, " does not broadcast to ", shape);
}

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
  Normalization(OpContext& op, const RowProblem& problem)
      : shape_(op.float_input(0).shape),
        axis_(resolve_axis(problem.axis, shape_.size())),
        rows_(count_between(shape_, 0, axis_)),
        size_(count_between(shape_, axis_, shape_.size())),
        centres_(problem.centres),
        epsilon_(problem.epsilon) {
    op.set_output(DataType::float32, shape_);
    Shape moments = shape_;
    std::fill(moments.begin() + static_cast<Index>(axis_), moments.end(), 1);
    op.set_output(DataType::float32, moments, mean_output);
    op.set_output(DataType::float32, moments, factor_output);
    op.info.scratch_bytes = 2 * static_cast<std::size_t>(size_) * sizeof(float);
    for (const std::size_t input : problem.before) add_before(op, input);
    apply_after(op, BinaryOp::multiply, problem.gain);
    apply_after(op, BinaryOp::add, problem.bias);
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

  /// How many rows an input has, if its shape is the end of x's.
  [[nodiscard]] std::optional<Index> whole_rows(const OpContext& op, std::size_t input) const {
    const Value& value = op.float_input(input);
    require_broadcast(value, shape_);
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

Kernel normalize_rows_in_double(OpContext& op, const RowProblem& problem) {
  const Value& input = real_input(op, 0);
  const Shape& shape = input.shape;
  Shape rows = shape;
  std::fill(rows.begin() + static_cast<Index>(resolve_axis(problem.axis, shape.size())), rows.end(), 1);
  for (std::size_t index = 1; index < op.input_count(); ++index) {
    if (op.has_input(index)) require_broadcast(real_input(op, index), shape);
  }
  for (const std::size_t index : {mean_output, factor_output}) op.set_output(problem.statistics, rows, index);
  op.set_output(input.type, shape);
  op.set_output(input.type, shape, sum_output);
  if (op.shapes_only()) return {};

  std::vector<Parameter> before;
  before.reserve(problem.before.size());
  for (const std::size_t index : problem.before) before.emplace_back(op, index, shape);
  const Moments moments(op, shape, rows);
  return [=, count = input.count(), source = Source<double>(op, 0), gain = Parameter(op, problem.gain, shape),
          bias = Parameter(op, problem.bias, shape), output = Sink<double>(op, 0, input.count()),
          sum = Sink<double>(op, sum_output, before.empty() ? 0 : input.count()),
          means = Sink<double>(op, mean_output, moments.count()),
          factors = Sink<double>(op, factor_output, moments.count())](const RunContext& run) {
    double* y = output.data(run);
    std::copy_n(source.read(run), count, y);
    for (const Parameter& term : before) term.add(run, y);
    if (!before.empty()) std::copy_n(y, count, sum.data(run));
    moments.measure(run, y, problem.centres);
    moments.standardize(run, y, y, problem.epsilon);
    gain.multiply(run, y);
    bias.add(run, y);
    for (Index row = 0; row < moments.count(); ++row) {
      means.data(run)[row] = moments.means(run)[row];
      factors.data(run)[row] = 1 / std::sqrt(moments.variances(run)[row] + problem.epsilon);
    }
    for (const Sink<double>* sink : {&output, &sum, &means, &factors}) sink->commit(run);
  };
}

Kernel normalize_rows(OpContext& op, const RowProblem& problem) {
  if (in_float64(op) || (op.output_count() > 1 && problem.statistics != DataType::float32))
    return normalize_rows_in_double(op, problem);
  const Normalization kernel(op, problem);
  return op.shapes_only() ? Kernel() : kernel;
}

Kernel plain(OpContext& op, bool centres) {
  require(op.output_count() <= (centres ? 3 : 1), "it has too many outputs");
  const DataType statistics = type_attribute(op, "stash_type", DataType::float32);
  require(is_floating(statistics), "attribute 'stash_type' must be a floating-point type, not ", statistics);
  const auto [axis, epsilon] =
      op.node().internal ? op.parameters<NormalizationParameters>()
                         : NormalizationParameters{op.integer("axis", -1), op.real("epsilon", 1e-5F)};
  return normalize_rows(op, {axis, centres, epsilon, {}, 1, 2, statistics});
}

/// The inputs are x, skip, gain, a shift if it centres, and a bias for x.
Kernel with_skip(OpContext& op, bool centres) {
  require(op.has_input(1), "the skipped input is missing");
  const std::size_t shift = centres ? 3 : op.input_count();
  return normalize_rows(op, {-1, centres, op.real("epsilon", 1e-12F), {1, centres ? 4U : 3U}, 2, shift});
}

}  // namespace

Kernel layer_normalization(OpContext& op) { return plain(op, true); }
Kernel rms_normalization(OpContext& op) { return plain(op, false); }
Kernel skip_layer_normalization(OpContext& op) { return with_skip(op, true); }
Kernel skip_rms_normalization(OpContext& op) { return with_skip(op, false); }

}  // namespace tilefold::ops
