#include <algorithm>

#include "core/build.hpp"
#include "core/memory_account.hpp"
#include "gemm/compression.hpp"
#include "gemm/copy.hpp"
#include "gemm/exactness.hpp"
#include "gemm/half_gemm.hpp"
#include "ops/engines/batched_gemm.hpp"
#include "ops/engines/convert.hpp"
#include "ops/engines/fused_epilogue.hpp"
#include "ops/engines/staging.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/environment.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

double flops_of(GemmShape shape) {
  return 2 * static_cast<double>(shape.m * shape.n) * static_cast<double>(shape.k);
}

bool is_weight_matrix(const OpContext& op) {
  const Value& b = op.input(1);
  return has_compression && b.constant && b.weight_id != 0 && is_large_matrix(b.shape);
}

/// Constants are folded exactly.
WeightFormat format_of_weights(const OpContext& op) {
  return is_weight_matrix(op) && !op.input(0).constant ? op.environment().options().weights
                                                       : WeightFormat::stored;
}

bool has_few_bits(WeightFormat format) {
  return format != WeightFormat::stored && format != WeightFormat::float16;
}

bool stands_for_float32(const OpContext& op) {
  return has_compression && is_half(op.input(1).type) &&
         std::any_cast<HalfWeights>(&op.node().parameters) != nullptr;
}

/// Asks for a B that `stands_for_float32` to be converted, unless the product is better off with it as it is.
void settle_half_weights(const OpContext& op, bool is_one_product, Index rows) {
  const Options& options = op.environment().options();
  const WeightFormat format = format_of_weights(op);
  const Backend& backend = op.environment().for_layers->backend();
  const bool may_compute_halves = options.precision == Precision::float16 && backend.kernels->half.lanes > 0;
  // Where the ISA converts halves in software, that takes longer than reading twice the bytes.
  const bool is_faster =
      backend.provider == GemmProvider::native && backend.kernels->narrow_floats.multiply != nullptr;
  // A decoder's prompt shares its weights with the single tokens that follow.
  const bool waits_on_memory = rows <= most_rows_in_registers || options.context > 0;
  const bool is_wanted = format != WeightFormat::stored || (options.optimize && is_faster && waits_on_memory);
  const bool keeps =
      is_one_product && is_weight_matrix(op) && is_wanted && (has_few_bits(format) || !may_compute_halves);
  if (!keeps) static_cast<void>(op.float_input(1));
}

bool may_compute_in_halves(const OpContext& op) {
  return !stands_for_float32(op) && !has_few_bits(format_of_weights(op));
}

/// Its arguments' C is dense.
using Multiply = SharedFunction<void(const GemmArgs&, const RunContext&)>;

Multiply prepare_compressed(OpContext& op, GemmShape shape, MatrixView a, MatrixView b, float alpha) {
  const Environment& environment = op.environment();
  const Value& stored = op.input(1);
  const Weights weights{stored.constant->bytes().data(), op.node().fusion.scale, environment.cache(),
                        stored.weight_id, stored.type};
  const LowBitProduct product = make_compressed_product(
      *environment.backend().kernels, shape, weights, b.row_stride, b.column_stride, alpha,
      format_of_weights(op), environment.options().activations == Activations::int8);
  op.info = {product.workspace_bytes, product.packed_bytes, product.algorithm, flops_of(shape)};
  const bool is_dense = a.column_stride == 1 && (a.row_stride == shape.k || shape.m == 1);
  const Scratch<float> dense(op, is_dense ? 0 : shape.m * shape.k);
  return [=, multiply = product.run](const GemmArgs& args, const RunContext& run) {
    if (!is_dense) copy_block(run.kernels, args.a, {dense.data(run), shape.k, shape.m, shape.k});
    multiply(is_dense ? args.a.data : dense.data(run), args.c, args.epilogue, run.workers);
  };
}

/// Packs B now if it is constant. `a` and `b` give only their strides, and runs must repeat `alpha`.
Multiply prepare_product(OpContext& op, GemmShape shape, MatrixView a, MatrixView b, float alpha) {
  if (has_compression && (stands_for_float32(op) || format_of_weights(op) != WeightFormat::stored))
    return prepare_compressed(op, shape, a, b, alpha);
  const Backend& backend = op.environment().backend();
  Gemm product = op.input(1).constant ? Gemm(backend, shape, op.weights(1), b.row_stride, b.column_stride)
                                      : Gemm(backend, shape);
  op.info = {product.workspace_bytes(), product.packed_bytes(), product.algorithm(), flops_of(shape)};
  return [product = std::move(product)](const GemmArgs& args, const RunContext& run) {
    product.run(args, run.workers);
  };
}

MatrixView at(MatrixView matrix, const float* data) {
  matrix.data = data;
  return matrix;
}

Kernel half_product(OpContext& op, GemmShape shape, MatrixView b, const std::vector<double>& bias) {
  const HalfGemm product(*op.environment().backend().kernels, shape, op.weights(1), b.row_stride,
                         b.column_stride);
  op.info = {0, product.packed_bytes(), product.algorithm(), flops_of(shape)};
  return [=, epilogue =
                 FusedEpilogue(op.node().fusion, bias, shape.n, DataType::float16)](const RunContext& run) {
    product.run(shape.m, run.input<Half>(0), run.output<Half>(), epilogue.bind<Half>(run), run.workers);
  };
}

/// One product of planar matrices, and its epilogue.
Kernel single_product(OpContext& op, GemmShape shape, MatrixView a, MatrixView b, float alpha,
                      const std::vector<double>& bias) {
  if (is_float16(op.input(0).type)) return half_product(op, shape, b, bias);
  const FusedEpilogue epilogue(op.node().fusion, bias, shape.n);
  return [=, product = prepare_product(op, shape, a, b, alpha)](const RunContext& run) {
    product(
        {shape.m, at(a, run.input(0)), at(b, run.input(1)), run.output(), shape.n, alpha, epilogue.bind(run)},
        run);
  };
}

/// A matrix times one column would fill one lane of each vector. Transposed, it is a row times a matrix,
/// which is read in place.
Kernel column_product(OpContext& op, GemmShape shape, MatrixView a, float alpha) {
  const MatrixView transposed{nullptr, a.column_stride, a.row_stride};
  return [=, product = prepare_product(op, {1, shape.m, shape.k}, {nullptr, shape.k}, transposed, alpha)](
             const RunContext& run) {
    product({1, {run.input(1), shape.k}, at(transposed, run.input(0)), run.output(), shape.m, alpha}, run);
  };
}

bool varies_by_row(const Value& c) { return c.rank() > 1 && c.count() != c.shape.back(); }

/// Gemm's C, times beta, as a bias for each column; nothing if it varies by row or by run.
std::optional<std::vector<double>> column_bias(const OpContext& op, Index columns, float beta) {
  if (!op.has_input(2) || beta == 0) return std::vector<double>{};
  const Value& c = op.input(2);
  if (!c.constant || varies_by_row(c)) return {};
  std::vector<double> bias = op.constant_reals(2);
  require_room(columns, sizeof(double));
  if (bias.size() == 1) bias = std::vector(static_cast<std::size_t>(columns), bias[0]);
  for (double& value : bias) value *= beta;
  return bias;
}

/// The product scales A, which rounds unless alpha is a power of two. That would spoil sums that can be
/// exact.
bool must_scale_last(const OpContext& op, float alpha) {
  if (is_power_of_two(alpha)) return false;
  const std::optional<Tensor>& b = op.input(1).constant;
  return !b || sums_exactly(*b);
}

/// Each of A's consecutive matrices times B. `a` and `b` give only their strides.
Kernel multiply_doubles(Index matrices, GemmShape shape, MatrixView a, MatrixView b) {
  return [=](const RunContext& run) {
    run.workers.parallel_for(
        matrices * shape.m * shape.n, 4 * static_cast<double>(shape.k), [&](Range share, int) {
          for (Index i = share.begin; i < share.end; ++i) {
            const Index row = i / shape.n;
            const Index left = row / shape.m * shape.m * shape.k + row % shape.m * a.row_stride;
            const Index right = i % shape.n * b.column_stride;
            double sum = 0;
            for (Index p = 0; p < shape.k; ++p)
              sum += run.input<double>(0)[left + p * a.column_stride] *
                     run.input<double>(1)[right + p * b.row_stride];
            run.output<double>()[i] = sum;
          }
        });
  };
}

/// Gemm in the order of its definition: `multiply` leaves A * B in the output, and alpha and C come after.
template <class T>
Kernel scale_and_add(const OpContext& op, Kernel multiply, T alpha, T beta) {
  if (op.shapes_only()) return {};
  const Value& y = op.output();
  const bool adds = op.has_input(2) && beta != 0;
  const Loops loops(y.shape, {y.strides, adds ? broadcast_strides(op.input(2), y.shape) : y.strides});
  return [=, multiply = std::move(multiply)](const RunContext& run) {
    multiply(run);
    loops.for_each_row([&](const LoopBox& row) {
      T* sums = run.output<T>() + loops.offset(0, row);
      const Index first = loops.offset(1, row);
      for (Index i = 0; i < row.columns; ++i) {
        sums[i] *= alpha;
        if (adds) sums[i] += beta * run.input<T>(2)[first + i * loops.steps(1).column];
      }
    });
  };
}

/// Multiplies the two inputs, with their axes in these orders.
Kernel multiply_inputs(OpContext& op, const AxisOrder& a_order, const AxisOrder& b_order, float alpha) {
  View a = permuted(op.input_view(0), a_order);
  View b = permuted(op.input_view(1), b_order);
  const bool was_halved =
      !op.shapes_only() && is_float16(op.input(0).type) && op.input(1).type == DataType::float32;
  const bool has_half_weights = stands_for_float32(op);
  if (has_half_weights) static_cast<void>(op.float_input(0));
  const DataType type = was_halved || has_half_weights ? DataType::float32 : product_type(op);
  require(a.rank() > 0 && b.rank() > 0, "cannot multiply a scalar");
  // A vector is a row on the left and a column on the right, and its axis is absent from the result.
  const bool a_is_matrix = a.rank() > 1;
  const bool b_is_matrix = b.rank() > 1;
  require(a.shape.back() == b.shape[b_is_matrix ? b.rank() - 2 : 0], "cannot multiply ", a.shape, " by ",
          b.shape);
  const bool reads_rows = std::ranges::is_sorted(a_order);
  const bool transposes_b =
      b_is_matrix && b_order[b.rank() - 2] == b.rank() - 1 && b_order.back() == b.rank() - 2;
  if (type == DataType::float32 && reads_rows && (transposes_b || std::ranges::is_sorted(b_order)))
    op.traits.kind = kind::MatMul{alpha, transposes_b};
  if (!a_is_matrix) a = {{1, a.shape[0]}, {0, a.strides[0]}};
  if (!b_is_matrix) b = {{b.shape[0], 1}, {b.strides[0], 1}};
  const Shape b_batch(b.shape.begin(), b.shape.end() - 2);
  Shape result = broadcast_shape({a.shape.begin(), a.shape.end() - 2}, b_batch);
  if (a_is_matrix) result.push_back(a.shape[a.rank() - 2]);
  if (b_is_matrix) result.push_back(b.shape.back());
  op.set_output(type, result);

  // Where all rows of A meet the same B, they make one matrix.
  const bool is_single =
      type == DataType::float32 && checked_product(b_batch) == 1 && (reads_rows || a.rank() == 2);
  if (has_half_weights) settle_half_weights(op, is_single, count_between(a.shape, 0, a.rank() - 1));
  if (!is_single) op.traits.layout = Layout::strided;
  if (is_single) op.traits.packed_inputs = {1};
  if (is_single && b_is_matrix && op.input(1).constant) {
    op.traits.fusable.channel_axis = result.size() - 1;
    if (reads_rows && alpha == 1 && may_compute_in_halves(op)) op.traits.halves = Halves::computes;
  }
  if (op.shapes_only()) return {};

  if (is_single) {
    const GemmShape shape{count_between(a.shape, 0, a.rank() - 1), b.shape.back(), a.shape.back()};
    const MatrixView rows = reads_rows ? MatrixView{nullptr, shape.k} : matrix_of(a);
    constexpr Index long_row = 16;
    if (has_fast_paths && shape.n == 1 && shape.k >= long_row && !op.input(1).constant)
      return column_product(op, shape, rows, alpha);
    return single_product(op, shape, rows, matrix_of(b), alpha, {});
  }
  const BatchedGemm batch(op.environment().backend(), type, a, b, alpha);
  op.info = batch.info();
  return [=](const RunContext& run) { batch.run(run.inputs[0], run.inputs[1], run.outputs[0], run.workers); };
}

/// For an operand of FusedMatMul. Transposing its batch brings the first axis next to the last.
AxisOrder operand_order(OpContext& op, std::size_t input, const char* name) {
  AxisOrder order = planar_order(op.input(input).rank());
  const bool moves_batch = op.flag(concat("transBatch", name));
  const bool transposes = op.flag(concat("trans", name));
  if (order.size() < 2) return order;
  if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (transposes) std::swap(order.back(), order[order.size() - 2]);
  return order;
}

}  // namespace

Kernel gemm(OpContext& op) {
  const Shape& a_shape = (in_float64(op) ? op.input(0) : op.float_or_half_input(0)).shape;
  const bool has_half_weights = stands_for_float32(op) && !in_float64(op);
  if (has_half_weights && !a_shape.empty())
    settle_half_weights(op, true, op.flag("transA") ? a_shape.back() : a_shape.front());
  const Shape& b_shape = (has_half_weights ? op.input(1) : same_input(op, 1)).shape;
  require(!a_shape.empty() && b_shape.size() == 2, "cannot multiply ", a_shape, " by ", b_shape);
  const bool transpose_a = op.flag("transA") && a_shape.size() > 1;
  const bool transpose_b = op.flag("transB");
  const float alpha = op.real("alpha", 1);
  const float beta = op.real("beta", 1);
  if (op.opset() < 7) op.ignore("broadcast");
  Shape result = a_shape;
  if (transpose_a) std::swap(result.back(), result[result.size() - 2]);
  // Rows that are transposed make a matrix for each index of the leading axes, and others make just one.
  const std::size_t leading = transpose_a ? result.size() - 2 : 0;
  const Index matrices = count_between(result, 0, leading);
  const GemmShape shape{count_between(result, leading, result.size() - 1), b_shape[transpose_b ? 0 : 1],
                        result.back()};
  require(shape.k == b_shape[transpose_b ? 1 : 0], "cannot multiply ", a_shape, " by ", b_shape);
  result.back() = shape.n;
  require(!op.has_input(2) || broadcast_shape(same_input(op, 2).shape, result) == result,
          "C does not broadcast to ", result);
  op.set_output(op.input(0).type, result);
  const MatrixView a = transpose_a ? MatrixView{nullptr, 1, shape.m} : MatrixView{nullptr, shape.k, 1};
  const MatrixView b = transpose_b ? MatrixView{nullptr, 1, shape.k} : MatrixView{nullptr, shape.n, 1};
  if (in_float64(op)) return scale_and_add<double>(op, multiply_doubles(matrices, shape, a, b), alpha, beta);

  op.traits.packed_inputs = {1};
  if (matrices != 1 || must_scale_last(op, alpha)) {
    if (op.shapes_only()) return {};
    const auto multiply = [=, product = prepare_product(op, shape, a, b, 1)](const RunContext& run) {
      for (Index i = 0; i < matrices; ++i) {
        product({shape.m, at(a, run.input(0) + i * shape.m * shape.k), at(b, run.input(1)),
                 run.output() + i * shape.m * shape.n, shape.n},
                run);
      }
    };
    return scale_and_add<float>(op, multiply, alpha, beta);
  }

  const auto bias = column_bias(op, shape.n, beta);
  if (bias && op.input(1).constant) {
    op.traits.fusable = {.channel_axis = result.size() - 1,
                         .row_reshapes = !transpose_a && !(op.has_input(2) && varies_by_row(op.input(2)))};
    if (!transpose_a && alpha == 1 && std::abs(beta) <= 1 && may_compute_in_halves(op))
      op.traits.halves = Halves::computes;
  }
  if (op.shapes_only()) return {};
  if (bias) return single_product(op, shape, a, b, alpha, *bias);

  const StridedCopy spread_c({result, broadcast_strides(op.input(2), result)}, planar_view(result),
                             DataType::float32);
  return [=, product = prepare_product(op, shape, a, b, alpha)](const RunContext& run) {
    spread_c.run(run.inputs[2], run.outputs[0], run);
    const Epilogue add_c{nullptr, run.output(), shape.n, beta};
    product({shape.m, at(a, run.input(0)), at(b, run.input(1)), run.output(), shape.n, alpha, add_c}, run);
  };
}

Kernel matmul(OpContext& op) {
  return multiply_inputs(op, planar_order(op.input(0).rank()), planar_order(op.input(1).rank()), 1);
}

Kernel fused_matmul(OpContext& op) {
  const float alpha = op.real("alpha", 1);
  require(is_floating(op.input(0).type), "its inputs must be floating-point, not ", op.input(0).type);
  return multiply_inputs(op, operand_order(op, 0, "A"), operand_order(op, 1, "B"), alpha);
}

}  // namespace tilefold::ops
