// What classifiers and regressors share. Each takes a matrix with a sample in each row, computes a sample's
// scores in float64, and hands them to a `Head`.
#pragma once

#include <span>

#include "ops/engines/staging.hpp"

namespace tilefold::ops::ml {

/// The first input. A vector is one sample.
class Samples {
 public:
  explicit Samples(OpContext& op);

  /// Lasts until the worker reads another.
  [[nodiscard]] std::span<const double> read(const RunContext& run, Index sample, int worker) const;

  DataType type;
  Index count;
  Index features;

 private:
  Scratch<double> row_;
};

/// In the order of TreeEnsemble's codes.
enum class PostTransform : std::uint8_t { none, softmax, logistic, softmax_zero, probit };

/// Turns a sample's scores into its outputs.
struct Head {
  static Head regressor(OpContext& op, Index targets);
  /// `labels_name` is the attribute with the integer labels.
  static Head classifier(OpContext& op, std::string_view labels_name);

  void set_outputs(OpContext& op, Index samples, DataType scores_type = DataType::float32) const;

  /// Transforms the scores in place. Without a `winner`, the class with the top score wins.
  void write(const RunContext& run, Index sample, double* scores, std::optional<Index> winner = {},
             DataType scores_type = DataType::float32) const;

  PostTransform transform = PostTransform::none;
  Index width = 0;    ///< scores for each sample
  Index classes = 0;  ///< 0 for a regressor
  /// Empty if they are strings, which are of no harm while only the scores are read.
  std::vector<std::int64_t> labels{};
};

/// Writes a sample's scores, and may name the class that wins. It has spare room after the scores.
using Scorer = SharedFunction<std::optional<Index>(std::span<const double> sample, double* scores)>;

/// Shares the samples among the threads. `flops` is the work for one.
Kernel predict(OpContext& op, const Samples& samples, Head head, Index spare, double flops, Scorer scorer);

double logistic(double x);

/// Sums `term(sample[i], weights[i])`. The partial sums are independent, so the loop vectorises.
template <class Term>
double sum_terms(std::span<const double> sample, const float* weights, const Term& term) {
  constexpr std::size_t lanes = 4;
  double sums[lanes] = {};
  std::size_t i = 0;
  for (; i + lanes <= sample.size(); i += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += term(sample[i + lane], weights[i + lane]);
  }
  for (; i < sample.size(); ++i) sums[0] += term(sample[i], weights[i]);
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

double dot(std::span<const double> sample, const float* weights);

/// Throws unless the attribute is a matrix with `rows` rows, and a column for each feature.
void require_matrix(std::string_view name, const std::vector<float>& values, Index rows,
                    const Samples& samples);

}  // namespace tilefold::ops::ml
