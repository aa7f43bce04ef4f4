#pragma once

#include <memory>
#include <string>

#include "conv/convolution.hpp"
#include "conv/tuning_file.hpp"
#include "gemm/backend.hpp"
#include "gemm/weights.hpp"

namespace tilefold {

struct Candidate;

/// Chooses an algorithm for each convolution of one plan, and prepares it.
class ConvPlanner {
 public:
  /// Throws if the options cannot be met, or their tuning file cannot be read.
  explicit ConvPlanner(const Options& options);

  /// Throws if the shape is not valid.
  std::unique_ptr<const Convolution> prepare(const ConvProblem& problem, const Weights& weights);

  /// Those read from the tuning file and those made since. Give them to a later planner to keep them.
  [[nodiscard]] const ConvChoices& choices() const { return choices_; }
  /// Takes over earlier choices instead of the tuning file's, which is not read.
  ConvPlanner(const Options& options, ConvChoices choices);

 private:
  [[nodiscard]] std::size_t extra_bytes(const Candidate& candidate) const;

  Backend backend_;
  ConvAlgorithm forced_;
  bool tune_;
  int threads_;
  std::size_t budget_left_;
  std::size_t largest_workspace_ = 0;
  ConvChoices choices_;
};

}  // namespace tilefold
