// Float64 tensors, and comparisons that float32 arithmetic would fail.
#pragma once

#include <algorithm>
#include <cmath>

#include "ops/engines/staging.hpp"
#include "support/single_node.hpp"

namespace tilefold::test::wide {

inline std::vector<double> values_of(const Tensor& tensor) { return elements_of<double>(tensor); }

/// Values in [-1, 1] that float32 cannot hold.
inline Tensor random(const Shape& shape, std::uint64_t seed = 1) {
  std::vector<double> values = values_of(Builder(19, seed).random(shape, -3, 3));
  for (double& value : values) value /= 3;
  return Tensor::own(shape, values);
}

/// Each element to within `tolerance`, times its size if that is above 1.
inline testing::AssertionResult near(const Tensor& actual, const std::vector<double>& expected,
                                     double tolerance = 1e-13) {
  const std::vector<double> values = values_of(actual);
  if (values.size() != expected.size()) return testing::AssertionFailure() << values.size() << " elements";
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool same = values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i]));
    const double error = std::abs(values[i] - expected[i]) / std::max(std::abs(expected[i]), 1.0);
    if (!same && !(error <= tolerance))
      return testing::AssertionFailure() << "element " << i << " is " << values[i] << ", off by " << error;
  }
  return testing::AssertionSuccess();
}

inline Tensor result_of(const char* op, const std::vector<Tensor>& inputs,
                        const std::vector<Attr>& attrs = {}, int opset = 29) {
  return single(opset, op, inputs, attrs).run()[0];
}

}  // namespace tilefold::test::wide
