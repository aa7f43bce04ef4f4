#pragma once

#include "ops/ml/predictor.hpp"

namespace tilefold::ops::ml {

/// Has a row of coefficients, and an intercept if there are any, for each of the head's scores. Two classes
/// may share one row, which then gives the second's score.
Kernel linear_model(OpContext& op, Head head, std::vector<float> intercepts);

}  // namespace tilefold::ops::ml
