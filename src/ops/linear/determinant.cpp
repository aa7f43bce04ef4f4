#include <algorithm>
#include <cmath>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Gaussian elimination with partial pivoting, in place.
double eliminate(double* matrix, Index size) {
  double product = 1;
  for (Index column = 0; column < size; ++column) {
    double* top = matrix + column * size;
    double* const end = matrix + size * size;
    double* pivot = top;
    for (double* row = top; row != end; row += size) {
      if (std::abs(row[column]) > std::abs(pivot[column]) || std::isnan(row[column])) pivot = row;
    }
    if (pivot[column] == 0) return 0;
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    product *= pivot == top ? top[column] : -top[column];
    for (double* row = top + size; row != end; row += size) {
      const double factor = row[column] / top[column];
      for (Index i = column; i < size; ++i) row[i] -= factor * top[i];
    }
  }
  return product;
}

}  // namespace

Kernel det(OpContext& op) {
  const Value& input = real_input(op, 0);
  require_rank(input, 2);
  const Index size = input.shape.back();
  require(input.shape[input.rank() - 2] == size, "the matrices must be square, but the input is ",
          input.shape);
  op.set_output(input.type, {input.shape.begin(), input.shape.end() - 2});
  if (op.shapes_only()) return {};
  return [=, copy = Scratch<double>(op, size * size), output = Sink<double>(op), count = op.output().count(),
          type = input.type](const RunContext& run) {
    const std::span matrix(copy.data(run), static_cast<std::size_t>(size * size));
    for (Index i = 0; i < count; ++i) {
      widen(type, element_at(run.inputs[0], i * size * size, size_of(type)), 1, matrix);
      output.data(run)[i] = eliminate(matrix.data(), size);
    }
    output.commit(run);
  };
}

}  // namespace tilefold::ops
