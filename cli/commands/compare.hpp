#pragma once

#include <string>

#include <tilefold/tensor.hpp>

namespace tilefold::cli {

struct Verdict {
  bool passed = false;
  std::string detail;
  double error = 0;  ///< relative, where one was measured
};

/// Types, shapes, integers, NaNs and infinities must match. Other values may differ by a relative L2 error of
/// `tolerance`, where an expected RMS under 0.01 counts as 0.01.
Verdict compare(const Tensor& actual, const Tensor& expected, double tolerance);

/// As `compare` judges floats, for two tensors of one shape and of any types.
Verdict compare_numbers(const Tensor& actual, const Tensor& expected, double tolerance);

}  // namespace tilefold::cli
