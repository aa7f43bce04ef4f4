// Support vector machines, whose attributes are laid out as LIBSVM's models are.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/ml/attributes.hpp"
#include "ops/ml/linear_models.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace ml {
namespace {

/// The support vectors, and the kernel function that compares a sample with them.
class SupportVectors {
 public:
  SupportVectors(OpContext& op, const Samples& samples, Index count)
      : count_(count), vectors_(float_list(op, "support_vectors")) {
    require_matrix("support_vectors", vectors_, count, samples);
    const std::string_view name = op.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
    kind_ = name == "LINEAR" ? Kind::linear
            : name == "POLY" ? Kind::polynomial
            : name == "RBF"  ? Kind::radial
                             : Kind::sigmoid;
    const std::vector<float> parameters = float_list(op, "kernel_params");
    if (parameters.empty()) return;
    require_length("kernel_params", parameters.size(), 3);
    gamma_ = parameters[0];
    offset_ = parameters[1];
    degree_ = parameters[2];
  }

  [[nodiscard]] double flops() const {
    return 2 * static_cast<double>(vectors_.size()) + 20 * static_cast<double>(count_);
  }

  /// Writes the kernel's value for each vector.
  void compare(std::span<const double> sample, double* values) const {
    for (Index i = 0; i < count_; ++i) values[i] = kernel(sample, vectors_.data() + i * std::ssize(sample));
  }

 private:
  enum class Kind : std::uint8_t { linear, polynomial, radial, sigmoid };

  [[nodiscard]] double kernel(std::span<const double> sample, const float* vector) const {
    if (kind_ == Kind::radial) {
      return std::exp(-gamma_ *
                      sum_terms(sample, vector, [](double a, double b) { return (a - b) * (a - b); }));
    }
    const double product = dot(sample, vector);
    if (kind_ == Kind::linear) return product;
    const double scaled = gamma_ * product + offset_;
    return kind_ == Kind::sigmoid ? std::tanh(scaled) : std::pow(scaled, degree_);
  }

  Index count_;
  std::vector<float> vectors_;
  Kind kind_;
  double gamma_ = 0;
  double offset_ = 0;
  double degree_ = 0;
};

/// Finds the probabilities p that minimise p'Qp and sum to 1, by the coordinate descent of Wu, Lin and Weng
/// (2004). It stops as early as LIBSVM does, since the answer would otherwise differ in its third digit.
void couple_probabilities(const double* q, std::span<double> p) {
  const Index classes = std::ssize(p);
  const auto gradient = [&](Index i) { return std::inner_product(p.begin(), p.end(), q + i * classes, 0.0); };
  const double tolerance = 0.005 / static_cast<double>(classes);
  std::ranges::fill(p, 1 / static_cast<double>(classes));
  for (Index sweep = 0; sweep < std::max<Index>(100, classes); ++sweep) {
    double objective = 0;
    for (Index i = 0; i < classes; ++i) objective += p[i] * gradient(i);
    Index settled = 0;
    while (settled < classes && std::abs(gradient(settled) - objective) < tolerance) ++settled;
    if (settled == classes) return;

    for (Index i = 0; i < classes; ++i) {
      const double slope = gradient(i);
      const double step = (objective - slope) / q[i * classes + i];
      // The same as the objective after this step, and after rescaling.
      objective = (objective + step * (objective + slope)) / ((1 + step) * (1 + step));
      p[i] += step;
      for (double& probability : p) probability /= 1 + step;
    }
  }
}

/// Has a decision function for each pair of classes, in the order (0, 1), (0, 2) and so on. A positive
/// decision is a vote for the pair's first.
class OneAgainstOne {
 public:
  /// `starts` has the number of each class's first support vector, and then the count of all.
  OneAgainstOne(OpContext& op, const Samples& samples, std::vector<Index> starts)
      : starts_(std::move(starts)),
        classes_(std::ssize(starts_) - 1),
        pairs_(checked_product({classes_, classes_ - 1}) / 2),
        vectors_(op, samples, starts_.back()),
        coefficients_(float_list(op, "coefficients")),
        intercepts_(float_list(op, "rho")),
        slopes_(float_list(op, "prob_a")),
        offsets_(float_list(op, "prob_b")) {
    require(classes_ > 1, "it needs at least two classes");
    require_length("coefficients", coefficients_.size(),
                   static_cast<std::size_t>(checked_product({classes_ - 1, starts_.back()})));
    require_length("rho", intercepts_.size(), static_cast<std::size_t>(pairs_));
    if (!slopes_.empty()) require_length("prob_a", slopes_.size(), intercepts_.size());
    require_length("prob_b", offsets_.size(), slopes_.size());
  }

  /// The scores are the classes' probabilities if it has them, and otherwise the decisions.
  [[nodiscard]] Index width() const { return slopes_.empty() && classes_ > 2 ? pairs_ : classes_; }
  [[nodiscard]] Index spare() const { return pairs_ + starts_.back() + classes_ + classes_ * classes_; }
  [[nodiscard]] double flops() const {
    return vectors_.flops() + 2 * static_cast<double>(coefficients_.size());
  }

  std::optional<Index> operator()(std::span<const double> sample, double* scores) const {
    double* decisions = scores + width();
    double* kernels = decisions + pairs_;
    double* votes = kernels + starts_.back();
    vectors_.compare(sample, kernels);
    std::fill_n(votes, classes_, 0);
    for (Index i = 0, pair = 0; i < classes_; ++i) {
      for (Index j = i + 1; j < classes_; ++j, ++pair) {
        decisions[pair] = weigh(kernels, i, j - 1) + weigh(kernels, j, i) + intercepts_[pair];
        ++votes[decisions[pair] > 0 ? i : j];
      }
    }

    if (!slopes_.empty()) {
      estimate_probabilities(decisions, votes + classes_, scores);
    } else if (classes_ == 2) {
      scores[0] = -decisions[0];
      scores[1] = decisions[0];
    } else {
      std::copy_n(decisions, pairs_, scores);
    }
    return std::max_element(votes, votes + classes_) - votes;
  }

 private:
  /// The part of a decision that comes from one class's vectors. `rival` counts only the other classes.
  [[nodiscard]] double weigh(const double* kernels, Index own, Index rival) const {
    return dot({kernels + starts_[own], kernels + starts_[own + 1]},
               coefficients_.data() + rival * starts_.back() + starts_[own]);
  }

  /// Platt's sigmoid gives each pair's odds, which make up the matrix `q`.
  void estimate_probabilities(const double* decisions, double* q, double* probabilities) const {
    constexpr double least = 1e-7;
    std::fill_n(q, classes_ * classes_, 0);
    for (Index i = 0, pair = 0; i < classes_; ++i) {
      for (Index j = i + 1; j < classes_; ++j, ++pair) {
        const double first =
            std::clamp(logistic(-(decisions[pair] * slopes_[pair] + offsets_[pair])), least, 1 - least);
        const double second = 1 - first;
        q[i * classes_ + i] += second * second;
        q[j * classes_ + j] += first * first;
        q[i * classes_ + j] = q[j * classes_ + i] = -first * second;
      }
    }
    couple_probabilities(q, {probabilities, probabilities + classes_});
  }

  std::vector<Index> starts_;
  Index classes_;
  Index pairs_;
  SupportVectors vectors_;
  std::vector<float> coefficients_;
  std::vector<float> intercepts_;
  std::vector<float> slopes_;
  std::vector<float> offsets_;
};

float only_intercept(OpContext& op) {
  const std::vector<float> rho = float_list(op, "rho");
  require(!rho.empty(), "attribute 'rho' is missing");
  return rho[0];
}

/// A machine without support vectors is a linear model, whatever kernel it names.
void ignore_kernel(OpContext& op) {
  op.ignore("kernel_type");
  op.ignore("kernel_params");
  for (const char* name : {"support_vectors", "prob_a", "prob_b"}) {
    require(float_list(op, name).empty(), "it has attribute '", name, "', but counts no support vectors");
  }
}

}  // namespace
}  // namespace ml

Kernel svm_classifier(OpContext& op) {
  ml::Head head = ml::Head::classifier(op, "classlabels_ints");
  std::vector<Index> starts{0};
  for (const std::int64_t count : ml::integer_list(op, "vectors_per_class")) {
    require(count >= 0 && count <= max_size - starts.back(), "attribute 'vectors_per_class' cannot hold ",
            count);
    starts.push_back(starts.back() + static_cast<Index>(count));
  }
  const auto classes = static_cast<std::size_t>(head.classes);
  if (starts.back() == 0) {
    ml::ignore_kernel(op);
    return ml::linear_model(op, std::move(head), std::vector(classes, ml::only_intercept(op)));
  }

  ml::require_length("vectors_per_class", starts.size() - 1, classes);
  const ml::Samples samples(op);
  ml::OneAgainstOne machine(op, samples, std::move(starts));
  head.width = machine.width();
  const Index spare = machine.spare();
  const double flops = machine.flops();
  return ml::predict(op, samples, std::move(head), spare, flops, std::move(machine));
}

Kernel svm_regressor(OpContext& op) {
  const ml::Samples samples(op);
  const Index count = op.integer("n_supports", 0);
  require(count >= 0, "attribute 'n_supports' is negative");
  std::vector<float> coefficients = ml::float_list(op, "coefficients");
  std::optional<ml::SupportVectors> vectors;
  if (count == 0) {
    ml::ignore_kernel(op);
    ml::require_matrix("coefficients", coefficients, 1, samples);
  } else {
    vectors.emplace(op, samples, count);
    ml::require_length("coefficients", coefficients.size(), static_cast<std::size_t>(count));
  }

  const double flops = 2 * static_cast<double>(coefficients.size()) + (vectors ? vectors->flops() : 0);
  return ml::predict(op, samples, ml::Head::regressor(op, 1), count, flops,
                     [vectors = std::move(vectors), coefficients = std::move(coefficients),
                      intercept = ml::only_intercept(op),
                      one_class = op.flag("one_class")](std::span<const double> sample, double* scores) {
                       double* kernels = scores + 1;
                       if (vectors) vectors->compare(sample, kernels);
                       const double* terms = vectors ? kernels : sample.data();
                       scores[0] = ml::dot({terms, coefficients.size()}, coefficients.data()) + intercept;
                       if (one_class) scores[0] = scores[0] > 0 ? 1 : -1;
                       return std::nullopt;
                     });
}

}  // namespace tilefold::ops
