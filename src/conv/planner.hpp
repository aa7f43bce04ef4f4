#pragma once

#include <memory>
#include <optional>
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
  ConvPlanner(const Options& options, const ConvChoices* earlier)
      : ConvPlanner(options, earlier, select_backend(options)) {}
  ConvPlanner(const Options& options, const ConvChoices* earlier, const Backend& backend);
  ConvPlanner(const ConvPlanner&) = delete;
  ConvPlanner& operator=(const ConvPlanner&) = delete;

  /// For a plan that follows others: a layer keeps weights that are already packed, unless that is much
  /// slower.
  void prefer_packed_forms() { prefers_packed_ = true; }

  /// Under a memory limit: the bytes that all layers together may add beyond their smallest algorithms.
  /// Unlike `Options::memory_budget`, it counts every thread's workspace, and nothing for weights that are
  /// packed already.
  void set_room(std::size_t bytes) { room_ = bytes; }
  /// What is left of that.
  [[nodiscard]] std::optional<std::size_t> room() const { return room_; }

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
  /// What the candidate would add to the memory in use.
  [[nodiscard]] std::size_t added_bytes(const Convolution& candidate, const Weights& weights) const;
  std::unique_ptr<Convolution> choose(const ConvProblem& problem, const Weights& weights,
                                      Candidates candidates);

  Backend backend_;
  ConvAlgorithm forced_;
  bool tune_;
  bool prefers_packed_ = false;
  Threads threads_;
  std::size_t budget_left_;
  std::optional<std::size_t> room_;
  std::size_t largest_workspace_ = 0;
  const ConvChoices* earlier_;
  ConvChoices choices_;
};

}  // namespace tilefold
