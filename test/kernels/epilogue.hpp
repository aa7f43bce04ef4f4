// Activations and epilogues by their definitions, in double precision.
#pragma once

#include "kernels/cases.hpp"

namespace tilefold::test {

/// What an activation may be out by, given an exact argument.
inline constexpr Tolerance activation_tolerance{1e-6, 1e-6};

/// One of each kind, and ReLU. `slopes` is for prelu.
std::vector<Activation> every_activation(const float* slopes);
double reference_activation(const Activation& activation, double x, Index channel);

/// A random epilogue with its operands.
class TestEpilogue {
 public:
  /// `gentle` leaves out the activations that would magnify the rounding of an inexact sum.
  TestEpilogue(Random& random, Index rows, Index channels, bool gentle = false);

  [[nodiscard]] const Epilogue& get() const { return epilogue_; }
  [[nodiscard]] double apply(double sum, Index row, Index channel) const;
  /// Makes the residual `output` itself, which it fills.
  void accumulate_into(const Matrix& output);

 private:
  Matrix bias_;
  Matrix slopes_;
  Matrix residual_;
  Epilogue epilogue_;
};

}  // namespace tilefold::test
