#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <tilefold/model.hpp>

#include "graph/graph.hpp"

namespace tilefold {

/// Translates between names and the model's order. It keeps its lists, so that a run with the same names and
/// shapes allocates nothing.
class NamedRun {
 public:
  /// Both throw if a name is not the model's, or if an input is missing or repeated.
  std::span<const Tensor> order_inputs(std::span<const Port> ports, std::span<const NamedInput> inputs);
  void choose_outputs(std::span<const Port> ports, std::span<const std::string_view> names);

  /// The chosen outputs, or all if none was.
  std::span<const Tensor> pick(std::span<const Tensor> outputs);

 private:
  std::vector<Tensor> inputs_;
  std::vector<std::size_t> chosen_;
  std::vector<Tensor> picked_;
};

}  // namespace tilefold
