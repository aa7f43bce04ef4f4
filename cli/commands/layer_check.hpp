#pragma once

#include <span>
#include <string>

#include <tilefold/model.hpp>

namespace tilefold::cli {

/// Runs a model both as the options say and in the plainest way, and compares the values inside it.
class LayerCheck {
 public:
  LayerCheck(const Model& model, const Options& options);

  /// A sentence on the first layer whose relative error is over the tolerance, or else on the worst.
  std::string run(std::span<const Tensor> inputs, double tolerance);

 private:
  Session optimised_;
  Session plain_;
};

}  // namespace tilefold::cli
