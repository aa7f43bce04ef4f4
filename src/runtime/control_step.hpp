#pragma once

#include <memory>
#include <vector>

#include "ops/bodies.hpp"
#include "runtime/result_buffers.hpp"

namespace tilefold {

/// An If, Loop or Scan in one execution: it shows the node its inputs, and finds room for its outputs.
class ControlStep final : public ControlOutputs {
 public:
  ControlStep(const Graph& graph, const Node& node, Environment& environment);

  /// `operands` are the addresses of the inputs and then the outputs. Values whose shapes were not planned
  /// lie in `results` instead, by their ids.
  void run(std::span<std::byte* const> operands, std::span<Tensor> results, Bodies& bodies);

  void set(std::size_t index, const Tensor& tensor) override;
  std::byte* place(std::size_t index, DataType type, const Shape& shape) override;
  [[nodiscard]] std::span<std::byte> planned(std::size_t index) const override;

 private:
  const Graph& graph_;
  const Node& node_;
  std::unique_ptr<ControlFlow> flow_;
  std::vector<Tensor> inputs_;
  std::vector<ResultBuffers> buffers_;  ///< for each output
  // For the run in progress.
  std::span<std::byte* const> outputs_;
  std::span<Tensor> results_;
};

}  // namespace tilefold
