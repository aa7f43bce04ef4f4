// GroupedMatMul, the product in a mixture of experts: each row meets the matrices of the groups that it
// selects.
#include <algorithm>
#include <numeric>

#include "gemm/gemm.hpp"
#include "ops/engines/staging.hpp"
#include "ops/environment.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

struct Experts {
  Index groups;
  Index depth;
  Index columns;
  Index selections;  ///< in all
  Index per_row;
  Index depth_stride;  ///< within a group's matrix
  Index column_stride;

  void check(const std::int64_t* chosen) const {
    for (Index i = 0; i < selections; ++i) {
      require(chosen[i] >= 0 && chosen[i] < groups, "group ", chosen[i], " is out of range for ", groups,
              " groups");
    }
  }
};

/// Sorts the selections by group, and gathers each group's rows into ordinary products.
Kernel route_floats(OpContext& op, const Experts& experts) {
  const Index most_rows = std::min<Index>(experts.selections, 256);
  const auto gemm = std::make_shared<const Gemm>(op.environment().backend(),
                                                 GemmShape{most_rows, experts.columns, experts.depth});
  op.info.scratch_bytes = static_cast<std::size_t>(round_up(static_cast<Index>(gemm->workspace_bytes()), 64));
  op.info.algorithm = gemm->algorithm();
  const Source<std::int64_t> source(op, 2);
  const Scratch<Index> orders(op, experts.selections);
  const Scratch<float> gathered(op, checked_product({most_rows, experts.depth}));
  const Scratch<float> products(op, checked_product({most_rows, experts.columns}));
  return [=, has_bias = op.has_input(3), k = experts.depth, n = experts.columns](const RunContext& run) {
    const std::int64_t* chosen = source.read(run);
    experts.check(chosen);
    Index* order = orders.data(run);
    std::iota(order, order + experts.selections, 0);
    std::sort(order, order + experts.selections,
              [&](Index a, Index b) { return std::pair(chosen[a], a) < std::pair(chosen[b], b); });
    float* a = gathered.data(run);
    float* c = products.data(run);
    for (Index left = experts.selections; left > 0;) {
      const auto group = static_cast<Index>(chosen[*order]);
      Index rows = 0;
      for (; rows < std::min(left, most_rows) && chosen[order[rows]] == group; ++rows) {
        std::copy_n(run.input(0) + order[rows] / experts.per_row * k, k, a + rows * k);
      }
      gemm->run(
          {rows, {a, k}, {run.input(1) + group * k * n, experts.depth_stride, experts.column_stride}, c, n},
          run.workers);
      for (Index row = 0; row < rows; ++row) {
        float* y = run.output() + order[row] * n;
        for (Index j = 0; j < n; ++j) y[j] = c[row * n + j] + (has_bias ? run.input(3)[group * n + j] : 0);
      }
      order += rows;
      left -= rows;
    }
  };
}

Kernel route_doubles(OpContext& op, const Experts& experts) {
  return [=, source = Source<std::int64_t>(op, 2), has_bias = op.has_input(3), k = experts.depth,
          n = experts.columns](const RunContext& run) {
    const std::int64_t* chosen = source.read(run);
    experts.check(chosen);
    run.workers.parallel_for(experts.selections * n, static_cast<double>(k), [&](Range share, int) {
      for (Index i = share.begin; i < share.end; ++i) {
        const auto group = static_cast<Index>(chosen[i / n]);
        const double* x = run.input<double>(0) + i / n / experts.per_row * k;
        const double* w = run.input<double>(1) + group * k * n + i % n * experts.column_stride;
        double sum = 0;
        for (Index p = 0; p < k; ++p) sum += x[p] * w[p * experts.depth_stride];
        run.output<double>()[i] = sum + (has_bias ? run.input<double>(3)[group * n + i % n] : 0);
      }
    });
  };
}

}  // namespace

Kernel grouped_matmul(OpContext& op) {
  const Value& input = layer_input(op, 0);
  const Value& weights = op.input(1);
  const Value& indices = index_input(op, 2);
  for (const std::size_t index : {1U, 3U}) {
    if (op.has_input(index) && op.input(index).type != input.type)
      fail("its inputs mix ", input.type, " and ", op.input(index).type);
  }
  require_rank(input, 2, 2);
  require_rank(weights, 3, 3);
  require_rank(indices, 2, 2);
  const bool transposed = op.flag("transB");
  const Index depth = input.shape[1];
  const Index columns = weights.shape[transposed ? 1 : 2];
  require(weights.shape[transposed ? 2 : 1] == depth, "cannot multiply ", input.shape, " by ", weights.shape);
  require_shape(indices, {input.shape[0], indices.shape[1]});
  if (op.has_input(3)) require_shape(op.input(3), {weights.shape[0], columns});
  op.set_output(input.type, {input.shape[0], indices.shape[1], columns});
  if (op.shapes_only()) return {};

  op.info.flops = 2 * static_cast<double>(op.output().count()) * static_cast<double>(depth);
  const Experts experts{
      weights.shape[0],      depth, columns, indices.count(), indices.shape[1], transposed ? 1 : columns,
      transposed ? depth : 1};
  return in_float64(op) ? route_doubles(op, experts) : route_floats(op, experts);
}

}  // namespace tilefold::ops
