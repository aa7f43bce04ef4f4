#include "ops/normalization/moments.hpp"

#include <algorithm>
#include <cmath>

#include "gemm/long_sums.hpp"

namespace tilefold::ops {

Pairing::Pairing(const Shape& shape, const Shape& part)
    : loops_(shape, {planar_view(shape).strides, broadcast_strides(planar_view(part), shape)}) {}

void Pairing::for_each(FunctionRef<void(Index element, Index partner)> visit) const {
  const Index step = loops_.steps(1).column;
  loops_.for_each_row([&](const LoopBox& row) {
    const Index element = loops_.offset(0, row);
    const Index partner = loops_.offset(1, row);
    for (Index i = 0; i < row.columns; ++i) visit(element + i, partner + i * step);
  });
}

Parameter::Parameter(OpContext& op, std::size_t input, const Shape& shape, const Shape& part)
    : source_(op, input), pairing_(shape, part) {}

Parameter::Parameter(OpContext& op, std::size_t input, const Shape& shape)
    : Parameter(op, input, shape, op.has_input(input) ? op.input(input).shape : Shape{}) {}

void Parameter::multiply(const RunContext& run, double* y) const {
  if (const double* values = source_.read(run))
    pairing_.for_each([&](Index i, Index j) { y[i] *= values[j]; });
}

void Parameter::add(const RunContext& run, double* y) const {
  if (const double* values = source_.read(run))
    pairing_.for_each([&](Index i, Index j) { y[i] += values[j]; });
}

Moments::Moments(OpContext& op, const Shape& shape, const Shape& groups)
    : pairing_(shape, groups),
      count_(checked_product(groups)),
      size_(static_cast<double>(checked_product(shape)) / static_cast<double>(count_)),
      memory_(op, 3 * count_) {}

template <class Term>
void Moments::average(const RunContext& run, double* results, const Term& term) const {
  double* parts = variances(run) + count_;
  std::fill_n(results, count_, 0.0);
  std::fill_n(parts, count_, 0.0);
  pairing_.for_each([&](Index i, Index group) { carry(results[group], parts[group] += term(i, group)); });
  for (Index group = 0; group < count_; ++group) results[group] /= size_;
}

void Moments::measure(const RunContext& run, const double* x, bool centres) const {
  double* mean = means(run);
  std::fill_n(mean, count_, 0.0);
  if (centres) average(run, mean, [&](Index i, Index) { return x[i]; });
  average(run, variances(run),
          [&](Index i, Index group) { return (x[i] - mean[group]) * (x[i] - mean[group]); });
}

void Moments::standardize(const RunContext& run, const double* x, double* y, double epsilon,
                          double outer_epsilon) const {
  const double* mean = means(run);
  double* deviations = variances(run) + count_;
  std::transform(variances(run), deviations, deviations,
                 [&](double variance) { return std::sqrt(variance + epsilon) + outer_epsilon; });
  pairing_.for_each([&](Index i, Index group) { y[i] = (x[i] - mean[group]) / deviations[group]; });
}

}  // namespace tilefold::ops
