#pragma once

#include <string>

#include <tilefold/tensor.hpp>

namespace tilefold::cli {

struct Verdict {
  bool passed = false;
  std::string detail;
};

/// Types, shapes, integers, NaNs and infinities must match. Other values may differ by a relative L2 error of
/// `tolerance`, where an expected RMS under 0.01 counts as 0.01.
Verdict compare(const Tensor& actual, const Tensor& expected, double tolerance);

}  // namespace tilefold::cli
