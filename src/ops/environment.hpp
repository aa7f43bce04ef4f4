#pragma once

#include <optional>

#include "conv/planner.hpp"
#include "gemm/backend.hpp"
#include "gemm/weights.hpp"

namespace tilefold {

class Bodies;
struct RandomStream;

/// What the operators of one plan share. Borrows its arguments.
class Environment {
 public:
  Environment(const Options& options, const ConvChoices& choices, WeightCache* cache)
      : Environment(options, choices, cache, select_backend(options)) {}
  Environment(const Options& options, const ConvChoices& choices, WeightCache* cache, const Backend& backend)
      : options_(&options), choices_(&choices), cache_(cache), backend_(backend) {}

  [[nodiscard]] const Options& options() const { return *options_; }
  [[nodiscard]] const Backend& backend() const { return backend_; }
  [[nodiscard]] WeightCache* cache() const { return cache_; }

  ConvPlanner& conv_planner() {
    return planner_ ? *planner_ : planner_.emplace(*options_, choices_, backend_);
  }

  /// The one in which the plan's layers will be prepared. They may be for another CPU, while constants are
  /// folded on this one.
  Environment* for_layers = this;
  /// For control flow. Null while a model loads.
  Bodies* bodies = nullptr;
  /// Null unless a session is running.
  RandomStream* random = nullptr;

 private:
  const Options* options_;
  const ConvChoices* choices_;
  WeightCache* cache_;
  Backend backend_;
  std::optional<ConvPlanner> planner_;
};

}  // namespace tilefold
