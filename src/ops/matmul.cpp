#include "gemm/gemm.hpp"
#include "ops/copy.hpp"
#include "ops/environment.hpp"
#include "ops/epilogue.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Packs B now if it is one constant matrix. `b` gives only its strides.
std::shared_ptr<const Gemm> prepare_product(OpContext& op, GemmShape shape, MatrixView b,
                                            Index products = 1) {
  const Backend& backend = op.environment().backend();
  const bool packs = op.input(1).constant && op.input(1).count() == shape.k * shape.n;
  auto product =
      packs ? std::make_shared<const Gemm>(backend, shape, op.weights(1), b.row_stride, b.column_stride)
            : std::make_shared<const Gemm>(backend, shape);
  const double flops = 2 * static_cast<double>(products * shape.m * shape.n) * static_cast<double>(shape.k);
  op.info = {product->workspace_bytes(), product->packed_bytes(), product->algorithm(), flops};
  return product;
}

MatrixView at(MatrixView matrix, const float* data) {
  matrix.data = data;
  return matrix;
}

/// One product of planar matrices, with everything that was fused into the node.
Kernel single_product(OpContext& op, GemmShape shape, MatrixView a, MatrixView b, float alpha,
                      const std::vector<double>& bias) {
  const FusedEpilogue epilogue(op.node().fusion, bias, shape.n);
  return [=, product = prepare_product(op, shape, b)](const RunContext& run) {
    product->run(
        {shape.m, at(a, run.input(0)), at(b, run.input(1)), run.output(), shape.n, alpha, epilogue.bind(run)},
        run.workers);
  };
}

/// A product for each index of the leading axes, which broadcast.
Kernel batched_product(OpContext& op, GemmShape shape, const Shape& batch, const Shape& a_batch,
                       const Shape& b_batch) {
  const Strides a_steps = broadcast_strides(planar_view(a_batch), batch);
  const Strides b_steps = broadcast_strides(planar_view(b_batch), batch);
  const Index count = checked_product(batch);
  const auto product = prepare_product(op, shape, {nullptr, shape.n}, count);
  const double cycles = op.info.flops / static_cast<double>(count) / 16;
  return [=](const RunContext& run) {
    const auto arguments = [&](Index index) {
      GemmArgs args{shape.m,
                    {run.input(0), shape.k},
                    {run.input(1), shape.n},
                    run.output() + index * shape.m * shape.n,
                    shape.n};
      for (std::size_t axis = batch.size(); axis-- > 0; index /= batch[axis]) {
        args.a.data += index % batch[axis] * a_steps[axis] * shape.m * shape.k;
        args.b.data += index % batch[axis] * b_steps[axis] * shape.k * shape.n;
      }
      return args;
    };
    if (count < 2 * Index{run.workers.count()}) {
      for (Index index = 0; index < count; ++index) product->run(arguments(index), run.workers);
      return;
    }
    run.workers.parallel_for(count, cycles, [&](Range share, int worker) {
      for (Index index = share.begin; index < share.end; ++index) {
        product->run_alone(arguments(index), run.workers.scratch(worker));
      }
    });
  };
}

/// Gemm's C, times beta, as a bias for each column; nothing if it varies by row or by run.
std::optional<std::vector<double>> column_bias(const OpContext& op, Index columns, float beta) {
  if (!op.has_input(2) || beta == 0) return std::vector<double>{};
  const Value& c = op.input(2);
  if (!c.constant || (c.rank() > 1 && c.count() != c.shape.back())) return {};
  std::vector<double> bias = op.constant_reals(2);
  if (bias.size() == 1) bias = std::vector(static_cast<std::size_t>(columns), bias[0]);
  for (double& value : bias) value *= beta;
  return bias;
}

}  // namespace

Kernel gemm(OpContext& op) {
  const Shape& a_shape = op.float_input(0).shape;
  const Shape& b_shape = op.float_input(1).shape;
  require(!a_shape.empty() && b_shape.size() == 2, "cannot multiply ", a_shape, " by ", b_shape);
  const bool transpose_a = op.flag("transA") && a_shape.size() > 1;
  require(!transpose_a || a_shape.size() == 2, "attribute 'transA' is not supported for an A of ", a_shape);
  const bool transpose_b = op.flag("transB");
  const float alpha = op.real("alpha", 1);
  const float beta = op.real("beta", 1);
  if (op.opset() < 7) op.ignore("broadcast");
  Shape result = transpose_a ? Shape{a_shape[1], a_shape[0]} : a_shape;
  const GemmShape shape{count_between(result, 0, result.size() - 1), b_shape[transpose_b ? 0 : 1],
                        result.back()};
  require(shape.k == b_shape[transpose_b ? 1 : 0], "cannot multiply ", a_shape, " by ", b_shape);
  result.back() = shape.n;
  require(!op.has_input(2) || broadcast_shape(op.float_input(2).shape, result) == result,
          "C does not broadcast to ", result);
  op.set_output(DataType::float32, result);
  const auto bias = column_bias(op, shape.n, beta);
  if (bias && op.input(1).constant) op.traits.channel_axis = result.size() - 1;
  if (op.shapes_only()) return {};

  const MatrixView a = transpose_a ? MatrixView{nullptr, 1, shape.m} : MatrixView{nullptr, shape.k, 1};
  const MatrixView b = transpose_b ? MatrixView{nullptr, 1, shape.k} : MatrixView{nullptr, shape.n, 1};
  if (bias) return single_product(op, shape, a, b, alpha, *bias);

  const StridedCopy spread_c({result, broadcast_strides(op.input(2), result)}, planar_view(result),
                             DataType::float32);
  return [=, product = prepare_product(op, shape, b)](const RunContext& run) {
    spread_c.run(run.inputs[2], run.outputs[0], run);
    const Epilogue add_c{.residual = run.output(), .residual_stride = shape.n, .residual_scale = beta};
    product->run({shape.m, at(a, run.input(0)), at(b, run.input(1)), run.output(), shape.n, alpha, add_c},
                 run.workers);
  };
}

Kernel matmul(OpContext& op) {
  const Value& a = op.float_input(0);
  const Value& b = op.float_input(1);
  require(a.rank() > 0 && b.rank() > 0, "cannot multiply a scalar");
  // A vector is a row on the left and a column on the right, and its axis is absent from the result.
  const bool a_is_matrix = a.rank() > 1;
  const bool b_is_matrix = b.rank() > 1;
  const GemmShape shape{a_is_matrix ? a.shape[a.rank() - 2] : 1, b_is_matrix ? b.shape.back() : 1,
                        a.shape.back()};
  require(shape.k == b.shape[b_is_matrix ? b.rank() - 2 : 0], "cannot multiply ", a.shape, " by ", b.shape);
  const Shape a_batch(a.shape.begin(), a.shape.end() - (a_is_matrix ? 2 : 1));
  const Shape b_batch(b.shape.begin(), b.shape.end() - (b_is_matrix ? 2 : 1));
  const Shape batch = broadcast_shape(a_batch, b_batch);
  Shape result = batch;
  if (a_is_matrix) result.push_back(shape.m);
  if (b_is_matrix) result.push_back(shape.n);
  op.set_output(DataType::float32, result);
  const bool shares_b = checked_product(b_batch) == 1;
  if (shares_b && b_is_matrix && b.constant) op.traits.channel_axis = result.size() - 1;
  if (op.shapes_only()) return {};

  if (!shares_b) return batched_product(op, shape, batch, a_batch, b_batch);
  return single_product(op, {checked_product(batch) * shape.m, shape.n, shape.k}, {nullptr, shape.k},
                        {nullptr, shape.n}, 1, {});
}

}  // namespace tilefold::ops
