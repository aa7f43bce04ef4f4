#pragma once

#include <map>
#include <optional>
#include <vector>

#include <tilefold/model.hpp>

#include "arguments.hpp"
#include "output/reports.hpp"
#include "stopwatch.hpp"

namespace tilefold::cli {

/// Throws the list of unsupported operators, if there are any.
void require_support(const Model& model, const std::string& path);

/// Warns if float16 was asked for, and the plan has none.
void warn_of_precision(const Options& options, const Plan& plan);

/// The steps that `run`, `bench`, `pack` and `inspect` share: load, settle the inputs' shapes, and plan.
class Job {
 public:
  explicit Job(const Arguments& arguments);

  [[nodiscard]] const Model& model() const { return model_; }
  /// As declared, or as `--shape` has them.
  [[nodiscard]] const std::vector<ValueInfo>& inputs() const { return inputs_; }

  void require_support() const { cli::require_support(model_, arguments_.model); }
  /// Those of the command line, with the shapes of the tensors given, in the inputs' order.
  [[nodiscard]] Options options(const std::vector<std::optional<Tensor>>& tensors = {}) const;
  /// Plans with those, and saves the tuning if that was asked for.
  Plan plan(const std::vector<std::optional<Tensor>>& tensors = {});
  [[nodiscard]] Setup setup(const Plan& plan) const {
    return {plan.isa(), plan.threads(), load_ms_, plan.precision(), arguments_.options.weights};
  }

 private:
  const Arguments& arguments_;
  Stopwatch since_start_;
  Model model_;
  double load_ms_ = since_start_.ms();
  std::map<std::string, Index> axes_;
  std::vector<ValueInfo> inputs_;
};

}  // namespace tilefold::cli
