#include "runtime/execution.hpp"

#include <algorithm>
#include <chrono>
#include <functional>

#include "core/denormals.hpp"
#include "core/platform.hpp"
#include "ops/environment.hpp"
#include "runtime/body_runner.hpp"

namespace tilefold {
namespace {

/// Roots are held as writable addresses, but no step writes to a constant or an external one.
std::byte* first_byte(const Tensor& tensor) { return const_cast<std::byte*>(tensor.bytes().data()); }

/// A view that a deferred node made of borrowed memory would not outlast that memory.
Tensor owning(const Tensor& tensor) {
  if (tensor.owner()) return tensor;
  const auto copy = std::make_shared<const Buffer>(tensor.bytes().size());
  std::ranges::copy(tensor.bytes(), copy->data());
  return {tensor.type(), tensor.shape(), {copy->data(), copy->size()}, copy};
}

/// Fresh pages are slow to touch. Shapes that have outgrown one arena may well go on growing, as a decoder's
/// do, so the next has room to spare.
Buffer arena_for(std::size_t bytes, Buffer spare) {
  if (spare.size() == 0) return Buffer(bytes);
  if (bytes <= spare.size() && bytes >= spare.size() / 4) return spare;
  spare = {};
  return Buffer(std::min(bytes + bytes / 4, std::max<std::size_t>(bytes, physical_memory())));
}

}  // namespace

Execution::Execution(const Program& program, BodyRunner* outer, Buffer spare)
    : program_(&program),
      arena_(arena_for(program.arena.size, std::move(spare))),
      workers_(program.options.threads, program.scratch_bytes),
      reuse_(program.reuse ? program.reuse->new_state(program) : nullptr),
      staged_(program.graph.inputs.size()),
      deferred_options_(program.options) {
  const Graph& graph = program.graph;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    const std::optional<Tensor>& constant = graph.values[id].constant;
    roots_.push_back(constant ? first_byte(*constant) : arena_.data() + program.arena.offsets[id]);
  }
  for (const Step& step : program.steps) {
    const Node& node = graph.nodes[step.node];
    for (const ValueId id : node.inputs) addresses_.push_back(address_of(id));
    for (const ValueId id : node.outputs) addresses_.push_back(address_of(id));
    pointers_.resize(std::max(pointers_.size(), node.inputs.size() + node.outputs.size()));
  }
  if (std::ranges::any_of(graph.nodes, &Node::deferred)) {
    deferred_options_.tune = false;
    bodies_ = std::make_unique<BodyRunner>(program, outer);
    results_.resize(graph.values.size());
    last_uses_ = last_uses(graph);
  }
  for (const Port& output : graph.outputs) {
    outputs_.push_back(graph.values[output.value].has_shape ? tensor_of(output.value) : Tensor());
  }
}

Execution::~Execution() = default;

Execution::Address Execution::address_of(ValueId id) const {
  if (id == no_value) return {};
  const Value& value = program_->graph.values[id];
  return {value.root, value.offset * static_cast<Index>(size_of(value.type))};
}

Tensor Execution::tensor_of(ValueId id) const {
  const Value& value = program_->graph.values[id];
  if (!value.has_shape) return results_[id];
  return {value.type, value.shape, {resolve(address_of(id)), value.byte_size()}};
}

std::span<const Tensor> Execution::run(std::span<const Tensor> inputs, std::span<double> milliseconds) {
  using Clock = std::chrono::steady_clock;
  const FlushDenormals flush;
  for (std::size_t index = 0; index < inputs.size(); ++index) bind_input(index, inputs[index]);

  const Address* operands = addresses_.data();
  for (std::size_t index = 0; index < program_->steps.size(); ++index) {
    const Step& step = program_->steps[index];
    const Node& node = program_->graph.nodes[step.node];
    const auto start = milliseconds.empty() ? Clock::time_point() : Clock::now();
    try {
      node.deferred ? run_deferred(node) : run_kernel(step, operands);
    } catch (const Error& error) {
      if (reuse_) reuse_->reset();  // later steps have missed this run's changes
      fail(program_->name, ": ", node.deferred ? "" : mention(node) + ": ", error.what());
    }
    for (std::size_t input = 0; !results_.empty() && input < node.inputs.size(); ++input) {
      const ValueId root = operands[input].root;
      if (root != no_value && last_uses_[root] == step.node) results_[root] = {};
    }
    operands += node.inputs.size() + node.outputs.size();
    if (milliseconds.empty()) continue;
    milliseconds[index] = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }
  collect_outputs();
  return outputs_;
}

void Execution::bind_input(std::size_t index, const Tensor& input) {
  std::byte* data = first_byte(input);
  // An output fed back as an input would be overwritten before it had been read.
  if (!std::less()(data, arena_.data()) && std::less()(data, arena_.data() + arena_.size())) {
    if (staged_[index].size() < input.bytes().size()) staged_[index] = Buffer(input.bytes().size());
    data = staged_[index].data();
    std::ranges::copy(input.bytes(), data);
  }
  roots_[program_->graph.inputs[index].value] = data;
}

void Execution::run_kernel(const Step& step, const Address* operands) {
  const Node& node = program_->graph.nodes[step.node];
  const std::span pointers(pointers_.data(), node.inputs.size() + node.outputs.size());
  for (std::size_t index = 0; index < pointers.size(); ++index) pointers[index] = resolve(operands[index]);
  const RunContext context{pointers.first(node.inputs.size()), pointers.last(node.outputs.size()), workers_,
                           *program_->backend.kernels};
  reuse_ ? reuse_->run(static_cast<std::size_t>(&step - program_->steps.data()), context)
         : step.kernel(context);
}

void Execution::run_deferred(const Node& node) {
  std::deque<Value> values;
  const auto stand_in = [&](ValueId id) -> Value* {
    if (id == no_value) return nullptr;
    Value& value = values.emplace_back();
    value.name = program_->graph.values[id].name;
    value.weight_id = program_->graph.values[id].weight_id;
    return &value;
  };
  Operands operands;
  for (const ValueId id : node.inputs) {
    Value* input = stand_in(id);
    if (input != nullptr) input->set_constant(tensor_of(id));
    operands.inputs.push_back(input);
  }
  for (const ValueId id : node.outputs) operands.outputs.push_back(stand_in(id));

  Environment environment(deferred_options_, program_->choices, &program_->model->packed_weights);
  environment.bodies = bodies_.get();
  bodies_->begin_node();
  evaluate(node, operands, environment);
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    const Value* output = operands.outputs[index];
    if (output == nullptr || !output->constant) continue;
    const ValueId id = node.outputs[index];
    results_[id] = owning(*output->constant);
    roots_[id] = first_byte(results_[id]);
  }
}

void Execution::collect_outputs() {
  for (std::size_t index = 0; !results_.empty() && index < outputs_.size(); ++index) {
    const ValueId id = program_->graph.outputs[index].value;
    if (!program_->graph.values[id].has_shape) outputs_[index] = results_[id];
  }
}

}  // namespace tilefold
