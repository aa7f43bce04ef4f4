// The search behind `calibrate`. It goes by errors and by the cost model, never by clocks, so it repeats.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "commands/output_error.hpp"

namespace tilefold::cli {

/// As `ReuseOptions::layer_tolerances`.
using Tolerances = std::vector<std::optional<float>>;

struct Trial {
  Tolerances tolerances;
  double spent = 0;  ///< its error, as a share of the budget
  double saved_cycles = 0;
  // These are only to be shown.
  Error error{};
  double ms = 0;
};

class ToleranceSearch {
 public:
  /// `adjustable` says, for each convolution, whether its tolerance matters.
  ToleranceSearch(std::vector<bool> adjustable, std::function<Trial(const Tolerances&)> measure);

  /// Gives all layers one tolerance, which rises until the error is well past the budget.
  std::vector<Trial> sweep();
  /// Moves error from the layers where it buys little to those where it buys much. Calls `progress(done,
  /// total)`.
  void refine(const std::function<void(std::size_t, std::size_t)>& progress);

  /// The trial within the budget that saves most; nothing if none saves.
  [[nodiscard]] const std::optional<Trial>& best() const { return best_; }

 private:
  Trial attempt(const Tolerances& tolerances);
  /// Scales all the tolerances together, until the error just fits.
  void fill_budget(const Tolerances& tolerances);

  std::vector<bool> adjustable_;
  std::function<Trial(const Tolerances&)> measure_;
  std::optional<Trial> best_;
};

}  // namespace tilefold::cli
