#include "runtime/control_step.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/error.hpp"
#include "graph/containers.hpp"

namespace tilefold {

ControlStep::ControlStep(const Graph& graph, const Node& node, Environment& environment)
    : graph_(graph),
      node_(node),
      flow_(make_control_flow(node, environment)),
      inputs_(blank_inputs(graph, node)),
      buffers_(node.outputs.size()) {}

void ControlStep::run(std::span<std::byte* const> operands, std::span<Tensor> results, Bodies& bodies) {
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const ValueId id = node_.inputs[index];
    if (id == no_value) continue;
    if (const Value& input = graph_.values[id]; input.has_shape) {
      inputs_[index].point_at({operands[index], input.byte_size()});
    } else {
      inputs_[index] = results[id];
    }
  }
  // The last run's results may still hold buffers of the nodes inside this one.
  for (const ValueId id : node_.outputs) {
    if (id != no_value) results[id].point_at({});
  }
  outputs_ = operands.subspan(inputs_.size());
  results_ = results;
  try {
    flow_->run(inputs_, bodies, *this);
  } catch (const Error& error) {
    fail(mention(node_), ": ", error);
  }
  for (Tensor& input : inputs_) input.point_at({});
}

void ControlStep::set(std::size_t index, const Tensor& tensor) {
  if (index >= node_.outputs.size() || node_.outputs[index] == no_value) return;
  const ValueId id = node_.outputs[index];
  if (!graph_.values[id].has_shape) {
    // This also keeps the memory of the result's shape, when branches of different shapes take turns.
    results_[id] = tensor;
    if (tensor.owner() || is_container(tensor.type())) return;
  }
  std::ranges::copy(tensor.bytes(), place(index, tensor.type(), tensor.shape()));
}

std::byte* ControlStep::place(std::size_t index, DataType type, const Shape& shape) {
  const ValueId id = node_.outputs[index];
  if (const Value& output = graph_.values[id]; output.has_shape) {
    require(type == output.type && shape == output.shape, "output ", index, " was planned as ", output.type,
            " ", output.shape, ", but is ", type, " ", shape);
    return outputs_[index];
  }
  Tensor& result = results_[id];
  result.point_at({});
  require(shape.size() <= max_rank, ErrorCode::over_limit, "a tensor has ", shape.size(),
          " axes, and the limit is ", max_rank);
  const auto size =
      static_cast<std::size_t>(checked_product({checked_product(shape), static_cast<Index>(size_of(type))}));
  Buffers& buffers = buffers_[index];
  const auto free = std::ranges::find_if(buffers, [](const auto& buffer) { return buffer.use_count() <= 1; });
  std::shared_ptr<const Buffer>& chosen = free != buffers.end() ? *free : buffers.back();
  if (chosen.use_count() != 1 || chosen->size() < size) {
    chosen.reset();
    chosen = std::make_shared<const Buffer>(size);
  }
  if (result.type() != type || result.shape() != shape) result = {type, shape, {}};
  result.point_at({chosen->data(), size}, chosen);
  return chosen->data();
}

std::span<std::byte> ControlStep::planned(std::size_t index) const {
  const Value& output = graph_.values[node_.outputs[index]];
  return output.has_shape ? std::span(outputs_[index], output.byte_size()) : std::span<std::byte>();
}

}  // namespace tilefold
