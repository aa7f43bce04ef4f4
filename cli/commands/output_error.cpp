#include "commands/output_error.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilefold::cli {
namespace {

double mean_of(const Squares& squares) {
  return std::accumulate(squares.begin(), squares.end(), 0.0) / static_cast<double>(squares.size());
}

}  // namespace

double squared_distance(std::span<const float> actual, std::span<const float> exact) {
  if (actual.size() != exact.size()) return HUGE_VAL;
  double sum = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const double gap = double{actual[i]} - exact[i];
    sum += gap * gap;
  }
  return std::isnan(sum) ? HUGE_VAL : sum;
}

OutputJudge::OutputJudge(const Squares& signal) : mean_signal_(mean_of(signal)), explained_(signal.size()) {}

void OutputJudge::allow_for_noise(const Squares& noisier, const Squares& gated) {
  const double effect = mean_of(noisier);
  const double held = mean_of(gated);
  // An output whose shape depends on the data has no distance, and gets no allowance.
  if (std::isinf(effect) || std::isinf(held)) return;
  noise_effect_ = relative(effect);
  // One frame of a small output is too poor a sample of the effect, so all get the same share.
  const double share = held > 2 * effect ? 2 * effect / held : 1;
  std::ranges::transform(gated, explained_.begin(), [&](double square) { return share * square; });
}

void OutputJudge::explain_nothing() { std::ranges::fill(explained_, 0); }

double OutputJudge::relative(double square) const {
  return square > 0 ? std::sqrt(square / mean_signal_) : 0;
}

Error OutputJudge::error(const Squares& distances) const {
  Squares beyond(distances.size());
  std::ranges::transform(distances, explained_, beyond.begin(), std::minus());
  const auto worst = std::ranges::max_element(beyond);
  return {relative(mean_of(beyond)), relative(*worst), static_cast<std::size_t>(worst - beyond.begin())};
}

}  // namespace tilefold::cli
