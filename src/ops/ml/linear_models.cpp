#include "ops/ml/linear_models.hpp"

#include <utility>

#include "ops/ml/attributes.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {

Kernel ml::linear_model(OpContext& op, Head head, std::vector<float> intercepts) {
  const Samples samples(op);
  std::vector<float> coefficients = float_list(op, "coefficients");
  const bool is_binary =
      head.classes == 2 && std::ssize(coefficients) == samples.features && intercepts.size() < 2;
  const Index rows = is_binary ? 1 : head.width;
  require_matrix("coefficients", coefficients, rows, samples);
  if (!intercepts.empty()) require_length("intercepts", intercepts.size(), static_cast<std::size_t>(rows));

  const double flops = 2 * static_cast<double>(coefficients.size());
  return predict(op, samples, std::move(head), 0, flops,
                 [=, coefficients = std::move(coefficients), intercepts = std::move(intercepts)](
                     std::span<const double> sample, double* scores) {
                   for (Index row = 0; row < rows; ++row) {
                     scores[row] = dot(sample, coefficients.data() + row * std::ssize(sample));
                     if (!intercepts.empty()) scores[row] += intercepts[row];
                   }
                   if (is_binary) scores[1] = std::exchange(scores[0], -scores[0]);
                   return std::nullopt;
                 });
}

Kernel linear_classifier(OpContext& op) {
  op.ignore("multi_class");  // says how it was trained
  return ml::linear_model(op, ml::Head::classifier(op, "classlabels_ints"), ml::float_list(op, "intercepts"));
}

Kernel linear_regressor(OpContext& op) {
  return ml::linear_model(op, ml::Head::regressor(op, op.integer("targets", 1)),
                          ml::float_list(op, "intercepts"));
}

}  // namespace tilefold::ops
