#include "ops/ml/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/ml/attributes.hpp"

namespace tilefold::ops::ml {
namespace {

Index feature_count(const Value& input) {
  require_rank(input, 1, 2);
  return input.shape.back();
}

PostTransform read_post_transform(OpContext& op) {
  const std::initializer_list<std::string_view> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                                      "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, op.choice("post_transform", names)) -
                                    names.begin());
}

/// By Winitzki's approximation of the inverse error function, which is how ONNX's reference defines it.
double probit(double probability) {
  constexpr double a = 0.147;
  const double logarithm = std::log(4 * probability * (1 - probability));
  const double middle = 2 / (std::numbers::pi * a) + logarithm / 2;
  return std::copysign(std::sqrt(2 * (std::sqrt(middle * middle - logarithm / a) - middle)),
                       probability - 0.5);
}

/// With `skips_zeros`, a score of zero stands for a class that cannot occur, and stays zero.
void normalize_exponentials(std::span<double> scores, bool skips_zeros) {
  const auto counts = [&](double score) { return !(skips_zeros && std::abs(score) <= 1e-7); };
  double top = -std::numeric_limits<double>::infinity();
  for (const double score : scores) top = counts(score) ? std::max(top, score) : top;
  double sum = 0;
  for (double& score : scores) {
    score = counts(score) ? std::exp(score - top) : 0;
    sum += score;
  }
  for (double& score : scores) score = sum == 0 ? 1 / static_cast<double>(scores.size()) : score / sum;
}

}  // namespace

Samples::Samples(OpContext& op)
    : type(op.input(0).type),
      count(op.input(0).rank() == 2 ? op.input(0).shape[0] : 1),
      features(feature_count(op.input(0))),
      row_(op, features) {}

std::span<const double> Samples::read(const RunContext& run, Index sample, int worker) const {
  const std::span row(row_.data(run, worker), static_cast<std::size_t>(features));
  widen(type, element_at(run.inputs[0], sample * features, size_of(type)), 1, row);
  return row;
}

Head Head::regressor(OpContext& op, Index targets) {
  require(targets > 0, "it needs at least one target");
  return {read_post_transform(op), targets};
}

Head Head::classifier(OpContext& op, std::string_view labels_name) {
  std::vector<std::int64_t> labels = integer_list(op, labels_name);
  const std::span names = text_list(op, "classlabels_strings");
  require(labels.empty() != names.empty(), "it needs one of the attributes '", labels_name,
          "' and 'classlabels_strings'");
  const auto classes = static_cast<Index>(labels.size() + names.size());
  return {read_post_transform(op), classes, classes, std::move(labels)};
}

void Head::set_outputs(OpContext& op, Index samples, DataType scores_type) const {
  if (classes > 0) {
    require(!labels.empty() || !op.has_output(0),
            "its class labels are strings, which a tensor cannot hold here; train it on class numbers, or "
            "keep only the scores among the model's outputs");
    op.set_output(DataType::int64, {samples});
  }
  op.set_output(scores_type, {samples, width}, classes > 0 ? 1 : 0);
}

void Head::write(const RunContext& run, Index sample, double* scores, std::optional<Index> winner,
                 DataType scores_type) const {
  const std::span row(scores, static_cast<std::size_t>(width));
  // Only this transform can reorder the scores. The others can round unequal ones to a tie, so they come
  // after the choice of class.
  if (transform == PostTransform::softmax_zero) normalize_exponentials(row, true);
  if (classes > 0 && run.outputs[0] != nullptr) {
    run.output<std::int64_t>()[sample] =
        labels[winner ? *winner : std::ranges::max_element(row) - row.begin()];
  }

  const std::size_t index = classes > 0 ? 1 : 0;
  if (index >= run.outputs.size() || run.outputs[index] == nullptr) return;
  if (transform == PostTransform::softmax) normalize_exponentials(row, false);
  if (transform == PostTransform::logistic) std::ranges::transform(row, scores, logistic);
  if (transform == PostTransform::probit) std::ranges::transform(row, scores, probit);
  narrow<double>(row, scores_type, element_at(run.outputs[index], sample * width, size_of(scores_type)), 1);
}

Kernel predict(OpContext& op, const Samples& samples, Head head, Index spare, double flops, Scorer scorer) {
  head.set_outputs(op, samples.count);
  if (op.shapes_only()) return {};
  op.info.flops = flops * static_cast<double>(samples.count);
  const Scratch<double> room(op, head.width + spare);
  const double cycles = flops + 30 * static_cast<double>(head.width);
  return [=, head = std::move(head), scorer = std::move(scorer)](const RunContext& run) {
    run.workers.parallel_for(samples.count, cycles, [&](Range share, int worker) {
      double* scores = room.data(run, worker);
      for (Index sample = share.begin; sample < share.end; ++sample) {
        head.write(run, sample, scores, scorer(samples.read(run, sample, worker), scores));
      }
    });
  };
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double dot(std::span<const double> sample, const float* weights) {
  return sum_terms(sample, weights, std::multiplies<double>());
}

void require_matrix(std::string_view name, const std::vector<float>& values, Index rows,
                    const Samples& samples) {
  if (std::ssize(values) == checked_product({rows, samples.features})) return;
  fail("attribute ", quote(name), " has ", values.size(), " values, which is not ", rows,
       " for each of the input's ", samples.features, " features");
}

}  // namespace tilefold::ops::ml
