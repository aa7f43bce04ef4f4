#include "output/classes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "error.hpp"
#include "input/elements.hpp"
#include "input/labels.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

constexpr std::size_t default_top = 5;

/// The length of the one long axis after the batch, as in Nx1000 or Nx1000x1x1. It is 0 for other shapes.
std::size_t class_count(std::span<const Index> shape) {
  if (shape.size() > 1) shape = shape.subspan(1);
  if (shape.empty() || std::ranges::count(shape, 1) + 1 < std::ssize(shape)) return 0;
  return static_cast<std::size_t>(std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies{}));
}

/// Ties go to the lower index, and NaN comes last.
bool is_better(const ScoredClass& a, const ScoredClass& b) {
  if (std::isnan(a.score) != std::isnan(b.score)) return std::isnan(b.score);
  return a.score > b.score || (!(a.score < b.score) && a.index < b.index);
}

std::vector<ScoredClass> best_of(std::span<const double> scores, std::size_t count) {
  std::vector<ScoredClass> classes;
  for (const double score : scores) classes.push_back({classes.size(), score, std::nullopt});
  std::vector<ScoredClass> best(std::min(count, classes.size()));
  std::ranges::partial_sort_copy(classes, best, is_better);
  return best;
}

Ranking rank(const Tensor& output, std::size_t classes, const Arguments& arguments) {
  const auto labels = arguments.labels ? read_labels(*arguments.labels, classes) : std::vector<std::string>{};
  const std::vector<double> scores = to_doubles(output);
  Ranking ranking;
  for (std::size_t start = 0; start < scores.size(); start += classes) {
    ranking.push_back(best_of({&scores[start], classes}, arguments.top.value_or(default_top)));
    if (labels.empty()) continue;
    for (ScoredClass& scored : ranking.back()) scored.label = labels[scored.index];
  }
  return ranking;
}

}  // namespace

Ranking rank_classes(const std::vector<Tensor>& outputs, const Arguments& arguments) {
  std::vector<std::string> shapes;
  for (const Tensor& output : outputs) {
    const std::size_t classes = class_count(std::span(output.shape()).subspan(arguments.sequence ? 1 : 0));
    // A classifier of ai.onnx.ml gives its labels before its scores.
    const bool is_labels = output.type() == DataType::int64 && &output != &outputs.back();
    if (classes > 0 && !is_labels) return rank(output, classes, arguments);
    shapes.push_back(to_string(output.shape()));
  }
  fail("--top and --labels need an output with one score for each class, but the model gives " +
       join(shapes, ", "));
}

}  // namespace tilefold::cli
