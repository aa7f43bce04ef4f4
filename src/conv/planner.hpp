#pragma once

#include <memory>
#include <vector>

#include "conv/convolution.hpp"
#include "conv/tuning_file.hpp"
#include "gemm/backend.hpp"

namespace tilefold {

/// Chooses an algorithm for each convolution of one plan, and prepares it.
class ConvPlanner {
 public:
  /// Throws if the options cannot be met, or their tuning file cannot be read.
  explicit ConvPlanner(const Options& options);
  /// Borrows earlier choices, to follow them instead of the tuning file's.
  ConvPlanner(const Options& options, const ConvChoices* earlier);
  ConvPlanner(const ConvPlanner&) = delete;
  ConvPlanner& operator=(const ConvPlanner&) = delete;

  /// For a plan that follows others: a layer keeps weights that are already packed, unless that is much
  /// slower.
  void prefer_packed_forms() { prefers_packed_ = true; }

  /// Throws if the shape is not valid.
  std::unique_ptr<const Convolution> prepare(const ConvProblem& problem, const Weights& weights);

  /// The cost model's estimate for the best algorithm.
  [[nodiscard]] double least_cycles(const ConvProblem& problem) const;

  /// Those read from the tuning file, and those for this planner's own layers.
  [[nodiscard]] const ConvChoices& choices() const { return choices_; }

 private:
  using Candidates = std::vector<std::unique_ptr<Convolution>>;

  [[nodiscard]] Candidates candidates(const ConvProblem& problem, ConvAlgorithm family) const;
  /// What the candidate would take from the budget, in a layer where direct convolution packs `base` bytes.
  [[nodiscard]] std::size_t extra_bytes(const Convolution& candidate, std::size_t base) const;
  std::unique_ptr<Convolution> choose(const ConvProblem& problem, const Weights& weights,
                                      Candidates candidates);

  Backend backend_;
  ConvAlgorithm forced_;
  bool tune_;
  bool prefers_packed_ = false;
  Threads threads_;
  std::size_t budget_left_;
  std::size_t largest_workspace_ = 0;
  const ConvChoices* earlier_;
  ConvChoices choices_;
};

}  // namespace tilefold
