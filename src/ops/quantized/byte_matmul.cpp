// Stacks of products in which both operands are computed bytes, each with one zero point.
#include <algorithm>

#include "core/bytes.hpp"
#include "gemm/integer/computed.hpp"
#include "ops/environment.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {
namespace {

/// One operand, broadcast over the batch.
class ByteStack {
 public:
  ByteStack(const OpContext& op, std::size_t index, Shape batch, std::int32_t zero)
      : index_(index),
        type_(op.input(index).type),
        zero_(zero),
        reads_zero_(op.has_input(index + 2)),
        batch_(batch) {
    const Value& input = op.input(index);
    batch.insert(batch.end(), input.shape.end() - 2, input.shape.end());
    strides_ = broadcast_strides(input, batch);
  }

  [[nodiscard]] ByteMatrix at(const RunContext& run, Index matrix, Index row) const {
    const std::size_t rows = batch_.size();
    Index offset = row * strides_[rows];
    for (std::size_t axis = rows; axis-- > 0; matrix /= batch_[axis])
      offset += matrix % batch_[axis] * strides_[axis];
    return {run.input<std::uint8_t>(index_) + offset, strides_[rows], strides_[rows + 1], type_,
            reads_zero_ ? byte_value(*run.input<std::uint8_t>(index_ + 2), type_) : zero_};
  }

 private:
  std::size_t index_;
  DataType type_;
  std::int32_t zero_;
  bool reads_zero_;
  Shape batch_;
  Strides strides_;
};

}  // namespace

/// For ByteMatMul, and for a MatMulInteger, which has its zero points as inputs and gives the sums as they
/// are.
Kernel byte_matmul(OpContext& op) {
  const bool scaled = op.node().internal;
  const ByteProductParameters parameters =
      scaled ? op.parameters<ByteProductParameters>() : ByteProductParameters{};
  const Shape& a = op.input(0).shape;
  const Shape& b = op.input(1).shape;
  require(a.back() == b[b.size() - 2], "cannot multiply ", a, " by ", b);
  const GemmShape shape{a[a.size() - 2], b.back(), a.back()};
  const Shape batch = broadcast_shape({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  Shape result = batch;
  result.insert(result.end(), {shape.m, shape.n});
  op.set_output(scaled ? DataType::float32 : DataType::int32, result);
  if (op.shapes_only()) return {};

  // Each block of rows packs B anew, so blocks are only as many as the threads need.
  const Index matrices = checked_product(batch);
  const Index blocks =
      std::max(ceil_div(Index{op.environment().options().threads}, matrices), ceil_div(shape.m, 512));
  const Index block_rows = ceil_div(shape.m, blocks);
  const ComputedProduct product(*op.environment().backend().kernels, {block_rows, shape.n, shape.k});
  const double flops = 2 * static_cast<double>(op.output().count()) * static_cast<double>(shape.k);
  op.info = {product.workspace_bytes(), 0, "int8 direct", flops};
  return [=, left = ByteStack(op, 0, batch, parameters.a_zero),
          right = ByteStack(op, 1, batch, parameters.b_zero), fusion = op.node().fusion,
          element = Index(size_of(op.output().type))](const RunContext& run) {
    const IntegerScaling scaling{.scales = scaled ? &parameters.scale : nullptr,
                                 .scale_step = 0,
                                 .quantization = fusion.quantized_output,
                                 .table = fusion.table.empty() ? nullptr : fusion.table.data()};
    const double cycles = flops / static_cast<double>(8 * run.kernels.lanes * matrices * blocks);
    run.workers.parallel_for(matrices * blocks, cycles, [&](Range share, int worker) {
      for (Index task = share.begin; task < share.end; ++task) {
        const Index matrix = task / blocks;
        const Range rows = Range{task % blocks, task % blocks + 1}.scaled(block_rows).clamped(shape.m);
        if (rows.size() == 0) continue;
        std::byte* c = run.output<std::byte>() + (matrix * shape.m + rows.begin) * shape.n * element;
        product.multiply(rows.size(), left.at(run, matrix, rows.begin), right.at(run, matrix, 0),
                         {.c = c, .c_stride = shape.n, .scaling = scaling},
                         run.workers.scratch<std::byte>(worker));
      }
    });
  };
}

}  // namespace tilefold::ops
