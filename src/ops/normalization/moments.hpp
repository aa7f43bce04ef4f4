// The steps of every normalisation, as plain loops in double precision over planar operands. They serve
// float64, and the forms that are too rare for the vector kernels.
#pragma once

#include "ops/engines/staging.hpp"
#include "ops/engines/strided_loops.hpp"

namespace tilefold::ops {

/// Pairs each element of a shape with the one that broadcasts to it from a smaller `part`.
class Pairing {
 public:
  Pairing(const Shape& shape, const Shape& part);

  void for_each(FunctionRef<void(Index element, Index partner)> visit) const;

 private:
  Loops loops_;
};

/// An input that is broadcast over a tensor, such as a gain or a bias. If it is omitted, it does nothing.
class Parameter {
 public:
  /// The input is seen as having the shape `part`.
  Parameter(OpContext& op, std::size_t input, const Shape& shape, const Shape& part);
  Parameter(OpContext& op, std::size_t input, const Shape& shape);

  void multiply(const RunContext& run, double* y) const;
  void add(const RunContext& run, double* y) const;

 private:
  Source<double> source_;
  Pairing pairing_;
};

/// The mean and variance of each group of elements. `groups` is `shape` with 1 on the axes that a group
/// spans.
class Moments {
 public:
  Moments(OpContext& op, const Shape& shape, const Shape& groups);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] double* means(const RunContext& run) const { return memory_.data(run); }
  [[nodiscard]] double* variances(const RunContext& run) const { return means(run) + count_; }

  /// Without `centres`, each mean counts as 0.
  void measure(const RunContext& run, const double* x, bool centres = true) const;
  /// y = (x - mean) / (sqrt(variance + epsilon) + outer_epsilon). y may be x.
  void standardize(const RunContext& run, const double* x, double* y, double epsilon,
                   double outer_epsilon = 0) const;

 private:
  template <class Term>
  void average(const RunContext& run, double* results, const Term& term) const;

  Pairing pairing_;
  Index count_;
  double size_;  ///< of a group
  Scratch<double> memory_;
};

}  // namespace tilefold::ops
