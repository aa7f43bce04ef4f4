#include "runtime/control_step.hpp"

#include "core/error.hpp"
#include "core/ranges.hpp"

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
  if (!graph_.values[id].has_shape) return buffers_[index].set(results_[id], tensor);
  copy_to(tensor.bytes(), place(index, tensor.type(), tensor.shape()));
}

std::byte* ControlStep::place(std::size_t index, DataType type, const Shape& shape) {
  const ValueId id = node_.outputs[index];
  if (const Value& output = graph_.values[id]; output.has_shape) {
    require(type == output.type && shape == output.shape, "output ", index, " was planned as ", output.type,
            " ", output.shape, ", but is ", type, " ", shape);
    return outputs_[index];
  }
  return buffers_[index].place(results_[id], type, shape);
}

std::span<std::byte> ControlStep::planned(std::size_t index) const {
  const Value& output = graph_.values[node_.outputs[index]];
  return output.has_shape ? std::span(outputs_[index], output.byte_size()) : std::span<std::byte>();
}

}  // namespace tilefold
