#include "commands/tolerance_search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilefold::cli {
namespace {

/// Neighbouring layers of a deep network move together, which bounds the number of trials.
constexpr std::size_t most_groups = 12;
constexpr std::size_t passes = 2;

/// To three digits, for the sake of whoever reads the file.
std::optional<float> scaled(std::optional<float> tolerance, double factor) {
  if (!tolerance) return {};
  const double unit = std::pow(10, std::floor(std::log10(*tolerance * factor)) - 2);
  return static_cast<float>(std::round(*tolerance * factor / unit) * unit);
}

Tolerances scaled(Tolerances tolerances, double factor) {
  for (auto& tolerance : tolerances) tolerance = scaled(tolerance, factor);
  return tolerances;
}

std::vector<std::vector<std::size_t>> groups_of(const std::vector<bool>& adjustable) {
  const auto count = static_cast<std::size_t>(std::ranges::count(adjustable, true));
  std::vector<std::vector<std::size_t>> groups(std::min(count, most_groups));
  for (std::size_t layer = 0, seen = 0; layer < adjustable.size(); ++layer) {
    if (adjustable[layer]) groups[seen++ * groups.size() / count].push_back(layer);
  }
  return groups;
}

}  // namespace

ToleranceSearch::ToleranceSearch(std::vector<bool> adjustable,
                                 std::function<Trial(const Tolerances&)> measure)
    : adjustable_(std::move(adjustable)), measure_(std::move(measure)) {}

Trial ToleranceSearch::attempt(const Tolerances& tolerances) {
  Trial trial = measure_(tolerances);
  if (trial.spent <= 1 && trial.saved_cycles > (best_ ? best_->saved_cycles : 0)) best_ = trial;
  return trial;
}

std::vector<Trial> ToleranceSearch::sweep() {
  std::vector<Trial> trials;
  for (const float tolerance : {0.0001F, 0.001F, 0.002F, 0.005F, 0.01F, 0.02F, 0.05F, 0.1F, 0.2F, 0.5F}) {
    Tolerances tolerances;
    for (const bool matters : adjustable_)
      tolerances.push_back(matters ? std::optional(tolerance) : std::nullopt);
    trials.push_back(attempt(tolerances));
    if (trials.back().spent > 1.5) break;
  }
  return trials;
}

void ToleranceSearch::fill_budget(const Tolerances& tolerances) {
  double doublings = 0;
  for (const double step : {1.0, 0.5, 0.25, 0.125, 0.0625, 0.0}) {
    doublings += attempt(scaled(tolerances, std::exp2(doublings))).spent <= 1 ? step : -step;
  }
}

void ToleranceSearch::refine(const std::function<void(std::size_t, std::size_t)>& progress) {
  if (!best_) return;
  fill_budget(Tolerances(best_->tolerances));
  Trial current = best_.value_or(Trial{});

  // What error buys when all layers move together is the price that a single change must beat.
  const Trial lower = attempt(scaled(current.tolerances, 0.7));
  const Trial higher = attempt(scaled(current.tolerances, 1.4));
  const double price =
      std::max(higher.saved_cycles - lower.saved_cycles, 0.0) / std::max(higher.spent - lower.spent, 0.01);
  const auto worth = [&](const Trial& trial) { return trial.saved_cycles - price * trial.spent; };

  const auto groups = groups_of(adjustable_);
  for (std::size_t turn = 0; turn < passes * groups.size(); ++turn) {
    progress(turn, passes * groups.size());
    // A factor of 0 stands for no approximation in the group.
    for (const double factor : {2.0, 0.5, 0.0}) {
      Tolerances changed = current.tolerances;
      for (const std::size_t layer : groups[turn % groups.size()]) {
        changed[layer] = factor > 0 ? scaled(changed[layer], factor) : std::nullopt;
      }
      if (changed == current.tolerances) break;
      if (Trial trial = attempt(changed); worth(trial) > worth(current)) {
        current = std::move(trial);
        break;
      }
    }
  }
  fill_budget(current.tolerances);
  progress(passes * groups.size(), passes * groups.size());
}

}  // namespace tilefold::cli
