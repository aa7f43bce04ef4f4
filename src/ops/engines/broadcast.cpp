#include "ops/engines/broadcast.hpp"

#include <utility>

#include "core/bytes.hpp"
#include "ops/engines/strided_copy.hpp"

namespace tilefold {
namespace {

/// Runs a formula a box at a time, so that its intermediate results stay in L1.
class FormulaKernel {
 public:
  FormulaKernel(Formula formula, std::vector<Tensor> constants, Loops loops, const Fusion& fusion)
      : formula_(std::move(formula)),
        constants_(std::move(constants)),
        loops_(std::move(loops)),
        quantized_inputs_(fusion.quantized_inputs),
        quantized_output_(fusion.quantized_output) {
    loops_.cut(box_size, box_size);
  }

  /// A slot for each result, and two for gathering operands.
  [[nodiscard]] std::size_t scratch_bytes() const { return (formula_.size() + 2) * box_size * sizeof(float); }

  void operator()(const RunContext& run) const {
    const auto compute_planes = [&](const LoopBox& box, int worker) {
      for (Index plane = 0; plane < box.planes; ++plane)
        compute({run, box, plane, run.workers.scratch(worker)});
    };
    loops_.for_each(run.workers, static_cast<double>(formula_.size()), compute_planes, run.region);
  }

 private:
  static constexpr Index box_size = 2048;
  static constexpr Index short_row = 8;

  struct Place {
    const RunContext& run;
    const LoopBox& box;
    Index plane;
    float* scratch;

    [[nodiscard]] float* slot(std::size_t index) const { return scratch + index * box_size; }
  };

  /// Rows shorter than a vector are slow, so such a box is gathered and computed as one long row.
  [[nodiscard]] bool flattens() const { return loops_.columns() < short_row; }

  [[nodiscard]] bool in_place(const LoopBox& box, Steps steps, Index column_step) const {
    const bool one_row = box.rows == 1 || steps.row == column_step * box.columns;
    return steps.column == column_step && (one_row || !flattens());
  }

  [[nodiscard]] Block block_at(float* data, Index row_stride, const LoopBox& box) const {
    const Index count = box.rows * box.columns;
    return flattens() ? Block{data, count, 1, count} : Block{data, row_stride, box.rows, box.columns};
  }

  /// Gathers the operand into the slot `spare` if a kernel cannot read it in place.
  [[nodiscard]] MatrixView fetch(const Place& at, Term term, std::size_t spare, bool may_repeat) const {
    const Index columns = at.box.columns;
    if (term.is_result) return {at.slot(term.index), columns};
    if (!quantized_inputs_.empty()) {
      if (const auto& quantization = quantized_inputs_[term.index])
        return dequantize(at, term.index, *quantization, at.slot(spare));
    }
    const std::size_t inputs = at.run.inputs.size();
    const Index offset = loops_.offset(term.index + 1, at.box, at.plane);
    const float* data = term.index < inputs ? at.run.input_at(term.index, offset)
                                            : constants_[term.index - inputs].values<float>().data() + offset;
    const Steps steps = loops_.steps(term.index + 1);
    const MatrixView view{data, steps.row, steps.column};
    if (in_place(at.box, steps, 1) || (may_repeat && in_place(at.box, steps, 0))) return view;
    copy_matrix(at.run.kernels, at.box.rows, columns, view, at.slot(spare), {0, columns, 1});
    return {at.slot(spare), columns};
  }

  [[nodiscard]] MatrixView dequantize(const Place& at, std::size_t input, const Quantization& quantization,
                                      float* to) const {
    const LoopBox& box = at.box;
    const Steps steps = loops_.steps(input + 1);
    const std::uint8_t* from = at.run.input_at<std::uint8_t>(input, loops_.offset(input + 1, box, at.plane));
    if (steps.column == 1) {
      at.run.kernels.bytes.dequantize(from, steps.row, quantization,
                                      {to, box.columns, box.rows, box.columns});
      return {to, box.columns};
    }
    for (Index i = 0; i < box.rows; ++i) {
      for (Index j = 0; j < box.columns; ++j) {
        const std::int32_t level = byte_value(from[i * steps.row + j * steps.column], quantization.type);
        to[i * box.columns + j] = static_cast<float>(level - quantization.zero_point) * quantization.scale;
      }
    }
    return {to, box.columns};
  }

  /// Writes the last result as bytes. The slot after it is free by now.
  void quantize(const Place& at, const Quantization& quantization) const {
    const LoopBox& box = at.box;
    const Steps steps = loops_.steps(0);
    std::uint8_t* output = at.run.output_at<std::uint8_t>(loops_.offset(0, box, at.plane));
    auto* draft = reinterpret_cast<std::uint8_t*>(at.slot(formula_.size()));
    const bool direct = steps.column == 1;
    at.run.kernels.bytes.quantize(
        at.slot(formula_.size() - 1), box.columns, quantization,
        {direct ? output : draft, direct ? steps.row : box.columns, box.rows, box.columns});
    for (Index i = 0; !direct && i < box.rows; ++i) {
      for (Index j = 0; j < box.columns; ++j) output[i * steps.row + j * steps.column] = *draft++;
    }
  }

  void compute(const Place& at) const {
    const LoopBox& box = at.box;
    const Steps steps = loops_.steps(0);
    float* output = quantized_output_ ? nullptr : at.run.output_at(loops_.offset(0, box, at.plane));
    const bool direct = !quantized_output_ && in_place(box, steps, 1);
    const std::size_t count = formula_.size();
    for (std::size_t index = 0; index < count; ++index) {
      const Instruction& step = formula_[index];
      const Block result = direct && index + 1 == count ? block_at(output, steps.row, box)
                                                        : block_at(at.slot(index), box.columns, box);
      const MatrixView a = fetch(at, step.a, count, step.op.has_value());
      if (step.op) {
        at.run.kernels.binary(*step.op, a, fetch(at, step.b, count + 1, true), result);
      } else {
        at.run.kernels.activate(step.activation, a.data, a.row_stride, result);
      }
    }
    if (direct) return;
    if (quantized_output_) return quantize(at, *quantized_output_);
    copy_matrix(at.run.kernels, box.rows, box.columns, {at.slot(count - 1), box.columns}, output, steps);
  }

  Formula formula_;
  std::vector<Tensor> constants_;
  Loops loops_;
  std::vector<std::optional<Quantization>> quantized_inputs_;
  std::optional<Quantization> quantized_output_;
};

}  // namespace

Broadcast::Broadcast(OpContext& op, std::size_t count, std::optional<std::size_t> second_axis) : op_(op) {
  for (std::size_t index = 0; index < count; ++index) views_.push_back(op.input_view(index));
  while (second_axis && *second_axis + views_[1].rank() < views_[0].rank()) {
    views_[1].shape.push_back(1);
    views_[1].strides.push_back(0);
    realigned_ = true;
  }
  for (const View& view : views_) shape_ = broadcast_shape(shape_, view.shape);
}

DataType Broadcast::common_type(std::size_t first) const {
  const DataType type = op_.input(first).type;
  for (std::size_t index = first + 1; index < views_.size(); ++index) {
    require(op_.input(index).type == type, "its inputs mix ", type, " and ", op_.input(index).type);
  }
  return type;
}

Loops Broadcast::loops_over(const std::vector<View>& views) {
  const Value& output = op_.output();
  const std::optional<PixelAxes> axes = PixelAxes::of(output);
  for (std::size_t index = 0; axes && index < views_.size(); ++index) {
    const View& input = op_.input(index);
    if (input.rank() == output.rank() && input.shape[0] == output.shape[0] &&
        input.height() == output.height() && input.shape.back() == output.shape.back())
      op_.set_footprint(index, pixelwise_footprint(output));
  }
  std::vector<Strides> strides{output.strides};
  for (const View& view : views) strides.push_back(broadcast_strides(view, shape_));
  return {shape_, strides, axes};
}

Kernel Broadcast::compute(Formula formula, std::vector<Tensor> constants) {
  op_.set_output(DataType::float32, shape_);
  if (op_.shapes_only()) {
    if (!realigned_) op_.traits.kind = kind::Elementwise{std::move(formula), std::move(constants)};
    return {};
  }
  std::vector<View> views = views_;
  views.resize(op_.input_count());
  for (const Tensor& constant : constants) views.push_back(planar_view(constant.shape()));
  FormulaKernel kernel(std::move(formula), std::move(constants), loops_over(views), op_.node().fusion);
  op_.info.scratch_bytes = kernel.scratch_bytes();
  return kernel;
}

template <class Wide>
Kernel Broadcast::map_rows(DataType output_type, std::function<void(Wide*, Index)> function) {
  op_.set_output(output_type, shape_);
  if (op_.shapes_only()) return {};

  std::vector<DataType> types(views_.size());
  for (std::size_t index = 0; index < types.size(); ++index) types[index] = op_.input(index).type;
  Loops loops = loops_over(views_);
  loops.cut(row_size, max_size);
  op_.info.scratch_bytes = types.size() * row_size * sizeof(Wide);
  return [=, function = std::move(function)](const RunContext& run) {
    Wide* rows = run.workers.scratch<Wide>(0);
    loops.for_each_row(
        [&](const LoopBox& box) {
          const auto count = static_cast<std::size_t>(box.columns);
          for (std::size_t i = 0; i < types.size(); ++i) {
            widen<Wide>(types[i], run.input_at<std::byte>(i, loops.offset(i + 1, box), size_of(types[i])),
                        loops.steps(i + 1).column, {rows + i * row_size, count});
          }
          function(rows, box.columns);
          narrow<Wide>({rows, count}, output_type,
                       run.output_at<std::byte>(loops.offset(0, box), size_of(output_type)),
                       loops.steps(0).column);
        },
        run.region);
  };
}

template Kernel Broadcast::map_rows(DataType, std::function<void(float*, Index)>);
template Kernel Broadcast::map_rows(DataType, std::function<void(double*, Index)>);
template Kernel Broadcast::map_rows(DataType, std::function<void(std::int64_t*, Index)>);
template Kernel Broadcast::map_rows(DataType, std::function<void(std::uint64_t*, Index)>);

Broadcast two_inputs(OpContext& op) {
  if (op.opset() >= 7) return {op, 2};
  op.ignore("broadcast");
  if (!op.has_attribute("axis")) return {op, 2};
  return {op, 2, resolve_axis(op.integer("axis"), op.input(0).rank())};
}

Kernel fused_formula(OpContext& op) { return Broadcast(op, op.input_count()).compute(op.node().formula); }

}  // namespace tilefold
