#include "runtime/execution.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <numeric>

#include "core/build.hpp"
#include "core/denormals.hpp"
#include "core/ranges.hpp"
#include "graph/containers.hpp"
#include "ops/environment.hpp"
#include "runtime/body_runner.hpp"
#include "runtime/deferred_step.hpp"
#include "runtime/groups/group.hpp"
#include "runtime/tail_runner.hpp"

namespace tilefold {
namespace {

/// Roots are held as writable addresses, but no step writes to a constant or an input.
std::byte* first_byte(const Tensor& tensor) { return const_cast<std::byte*>(tensor.bytes().data()); }

/// Fresh pages are slow to touch. Shapes that have outgrown one arena may well go on growing, as a decoder's
/// do, so the next has room to spare.
Buffer arena_for(std::size_t bytes, Buffer spare) {
  if (spare.size() == 0) return Buffer(bytes);
  if (bytes <= spare.size() && bytes >= spare.size() / 4) return spare;
  spare = {};
  try {
    return Buffer(bytes + bytes / 4);
  } catch (const Error&) {
    return Buffer(bytes);
  }
}

}  // namespace

Execution::Execution(const Program& program, BodyRunner* outer, Buffer spare)
    : program_(&program),
      is_body_(outer != nullptr),
      arena_(arena_for(program.arena.size, std::move(spare))),
      workers_(Threads(program.options), program.scratch_bytes),
      reuse_(program.reuse ? program.reuse->new_state(program) : nullptr),
      staged_(program.graph.inputs.size()),
      deferred_options_(program.options) {
  const Graph& graph = program.graph;
  bind_arena();
  for (const Layer& layer : program.layers) {
    first_addresses_.push_back(addresses_.size());
    for (const ValueId id : graph.nodes[layer.node].inputs) addresses_.push_back(address_of(id));
    for (const ValueId id : graph.nodes[layer.node].outputs) addresses_.push_back(address_of(id));
  }
  first_addresses_.push_back(addresses_.size());
  pointers_.resize(addresses_.size());
  const auto is_open = [&](const Port& input) { return !graph.values[input.value].has_shape; };
  if (std::ranges::any_of(graph.nodes, &Node::deferred) || std::ranges::any_of(graph.inputs, is_open)) {
    deferred_options_.tune = false;
    if constexpr (has_bodies) bodies_ = std::make_shared<BodyRunner>(program, outer);
    if constexpr (has_fast_paths)
      deferred_steps_ = std::make_shared<DeferredSteps>(program, deferred_options_);
    if (has_fast_paths && program.first_tail_step) {
      tail_ = std::make_shared<TailRunner>(program, outer);
      first_tail_layer_ = program.steps[*program.first_tail_step].layers.begin;
    }
    results_.resize(graph.values.size());
    last_uses_ = last_uses(graph, program.steps);
  }
  for (const Port& output : graph.outputs) {
    outputs_.push_back(graph.values[output.value].has_shape ? tensor_of(output.value) : Tensor());
  }
}

Execution::~Execution() = default;

void Execution::bind_arena() {
  const ArenaLayout& layout = is_sparse_ ? program_->sparse.arena : program_->arena;
  roots_.resize(layout.offsets.size());
  for (ValueId id = 0; const Value& value : program_->graph.values) {
    if (!value.external)
      roots_[id] = value.constant ? first_byte(*value.constant) : arena_.data() + layout.offsets[id];
    ++id;
  }
}

void Execution::choose_steps(bool sparse) {
  if (has_reuse && std::exchange(is_sparse_, sparse) != sparse) bind_arena();
}

std::span<const Execution::Address> Execution::operands_of(Range layers) const {
  return std::span(addresses_).first(first_addresses_[layers.end]).subspan(first_addresses_[layers.begin]);
}

Buffer Execution::take_arena() {
  if (has_fast_paths && tail_) tail_->suspend();
  return std::exchange(arena_, {});
}

void Execution::give_arena(Buffer spare) {
  arena_ = arena_for(program_->arena.size, std::move(spare));
  bind_arena();
}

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

std::span<const Tensor> Execution::run(std::span<const Tensor> inputs, const RunExtras& extras) {
  const FlushDenormals flush;
  has_started_ = false;
  if (has_bodies && bodies_) release_results(inputs);
  for (std::size_t index = 0; index < inputs.size(); ++index) bind_input(index, inputs[index]);
  bind_outputs(extras);
  has_started_ = true;
  try {
    const auto pass = [&](bool sparse) {
      choose_steps(sparse);
      run_steps(extras);
    };
    if (has_reuse && reuse_) {
      reuse_->run(roots_, workers_, pass);
    } else {
      run_steps(extras);
    }
  } catch (...) {
    if (reuse_) reuse_->reset();  // later steps have missed this run's changes
    throw;
  }
  collect_outputs(extras);
  return outputs_;
}

void Execution::run_steps(const RunExtras& extras) {
  using Clock = std::chrono::steady_clock;
  const std::span<double> milliseconds = extras.milliseconds;
  const auto check_cancelled = [&] {
    if (extras.cancellation != nullptr && extras.cancellation->requested())
      fail(ErrorCode::cancelled, program_->name, ": the run was cancelled");
  };
  check_cancelled();

  const std::vector<Step>& steps = is_sparse_ ? program_->sparse.steps : program_->steps;
  for (const Step& step : steps) {
    if (has_reuse && reuse_ && !reuse_->prepare(step.layers)) continue;
    if (has_fast_paths && step.layers.begin == first_tail_layer_ && run_tail(extras)) return;
    // The times of a group's layers, or of a node and the layers inside it.
    const std::span<double> own =
        milliseconds.empty() ? milliseconds : program_->listed(step.layers, milliseconds);
    const double earlier = std::accumulate(own.begin(), own.end(), 0.0);
    const auto start = milliseconds.empty() ? Clock::time_point() : Clock::now();
    try {
      run_step(step, extras);
    } catch (const Error& error) {
      check_cancelled();  // in a body or a group, where it is no fault of a node's
      const Node& node = program_->node_of(step.layers.begin);
      fail(program_->name, ": ", node.deferred || step.group ? "" : mention(node) + ": ", error);
    }
    if (&step != &steps.back()) check_cancelled();
    if (!results_.empty()) {
      for (const ValueId root : step.roots) {
        if (last_uses_[root] < program_->steps.size() &&
            program_->steps[last_uses_[root]].layers.end == step.layers.end)
          results_[root].point_at({});
      }
    }
    if (milliseconds.empty()) continue;
    // The step's last layer takes what is not counted yet, such as waiting for a group's other lanes.
    own[step.layers.size() - 1] += std::chrono::duration<double, std::milli>(Clock::now() - start).count() -
                                   (std::accumulate(own.begin(), own.end(), 0.0) - earlier);
  }
}

void Execution::bind_input(std::size_t index, const Tensor& input) {
  const ValueId id = program_->graph.inputs[index].value;
  if (is_container(input.type())) results_[id] = input;
  std::byte* data = first_byte(input);
  // An output fed back as an input would be overwritten before it had been read.
  if (!std::less()(data, arena_.data()) && std::less()(data, arena_.data() + arena_.size())) {
    if (staged_[index].size() < input.bytes().size()) staged_[index] = Buffer(input.bytes().size());
    data = staged_[index].data();
    copy_to(input.bytes(), data);
  }
  roots_[id] = data;
}

/// Lets control flow use the buffers of the last run's outputs again, unless they are being fed back.
void Execution::release_results(std::span<const Tensor> inputs) {
  for (Tensor& output : outputs_) {
    const auto reads_it = [&](const Tensor& input) { return share_bytes(input.bytes(), output.bytes()); };
    if (output.owner() && !is_container(output.type()) && std::ranges::none_of(inputs, reads_it))
      output.point_at({});
  }
}

bool Execution::holds(const Tensor& tensor) const {
  return std::ranges::any_of(
      outputs_, [&](const Tensor& output) { return share_bytes(output.bytes(), tensor.bytes()); });
}

bool Execution::can_lie_outside(const Value& output) const {
  // Reuse counts on finding the last run's results where it left them.
  if (!output.has_shape || reuse_) return false;
  const Value& root = program_->graph.values[output.root];
  return !root.constant && !root.external && output.offset == 0 && root.byte_size() == output.byte_size();
}

void Execution::check_room(std::size_t index, std::span<std::byte> buffer, const Tensor& output) const {
  const std::string& name = program_->graph.outputs[index].name;
  if (buffer.size() < output.bytes().size()) {
    const bool is_state = program_->graph.outputs[index].role != PortRole::caller;
    fail(ErrorCode::invalid_argument,
         is_state ? "the state that is bound to output " : "the buffer for output ", quote(name), " holds ",
         buffer.size(), " bytes, but ", output.type(), " ", output.shape(), " takes ", output.bytes().size());
  }
  if (reinterpret_cast<std::uintptr_t>(buffer.data()) % size_of(output.type()) != 0) {
    fail(ErrorCode::invalid_argument, "the buffer for output ", quote(name), " is not aligned to its ",
         size_of(output.type()), "-byte elements");
  }
}

const std::span<std::byte>* Execution::buffer_for(std::size_t output, const RunExtras& extras) const {
  if (output < extras.outputs.size()) return &extras.outputs[output];
  const std::size_t first_state = outputs_.size() - extras.state.size();
  return output >= first_state ? &extras.state[output - first_state] : nullptr;
}

void Execution::bind_outputs(const RunExtras& extras) {
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    const Value& output = program_->graph.values[program_->graph.outputs[index].value];
    const std::span<std::byte>* buffer = buffer_for(index, extras);
    if (buffer != nullptr && output.has_shape) check_room(index, *buffer, outputs_[index]);
    if (!can_lie_outside(output)) continue;
    roots_[output.root] =
        buffer != nullptr ? buffer->data() : arena_.data() + program_->arena.offsets[output.root];
  }
}

void Execution::run_step(const Step& step, const RunExtras& extras) {
  const auto layer = static_cast<std::size_t>(step.layers.begin);
  const Node& node = program_->node_of(layer);
  ControlStep* control = has_control_flow && node.deferred ? bodies_->control_step(layer) : nullptr;
  if (has_bodies && node.deferred) bodies_->begin_node(extras);
  if (node.deferred && control == nullptr) {
    if (!has_fast_paths || !deferred_steps_->run(layer, {roots_, results_}, extras.random))
      run_deferred(node, extras);
    return;
  }
  const std::span<const Address> operands = operands_of(step.layers);
  const std::span pointers(pointers_.data(), operands.size());
  for (std::size_t index = 0; index < pointers.size(); ++index) pointers[index] = resolve(operands[index]);
  if (control != nullptr) return control->run(pointers, results_, *bodies_);
  if (step.group) {
    return run_group(
        *step.group,
        {*program_, pointers, roots_[step.group->memory], workers_,
         extras.milliseconds.empty() ? nullptr : program_->listed(step.layers, extras.milliseconds).data(),
         extras.cancellation, reuse_.get()});
  }
  const RunContext context{pointers.first(node.inputs.size()),
                           pointers.last(node.outputs.size()),
                           workers_,
                           *program_->backend.kernels,
                           {},
                           {},
                           extras.random};
  if (has_reuse && reuse_) return reuse_->run_layer(layer, context);
  program_->layers[layer].kernel(context);
}

bool Execution::run_tail(const RunExtras& extras) {
  if (!tail_->run({roots_, results_}, extras)) return false;
  for (ValueId id = 0; id < results_.size(); ++id) {
    if (last_uses_[id] < program_->steps.size()) results_[id].point_at({});
  }
  return true;
}

void Execution::run_deferred(const Node& node, const RunExtras& extras) {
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

  Environment environment(deferred_options_, *program_->inherited_choices, &program_->model->packed_weights);
  environment.bodies = bodies_.get();
  environment.random = extras.random;
  if (!evaluate(node, operands, environment)) fail(mention(node), ": an input has no data");
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    const Value* output = operands.outputs[index];
    if (output == nullptr || !output->constant) continue;
    const ValueId id = node.outputs[index];
    // A view of borrowed memory would not outlast that memory.
    results_[id] = owning(*output->constant);
    roots_[id] = first_byte(results_[id]);
  }
}

void Execution::collect_outputs(const RunExtras& extras) {
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    const ValueId id = program_->graph.outputs[index].value;
    Tensor& output = outputs_[index];
    if (program_->graph.values[id].has_shape) {
      output.point_at({resolve(address_of(id)), output.bytes().size()});
    } else {
      output = results_[id];
      if (!is_body_) require_tensor(output.type(), "output ", program_->graph.outputs[index].name);
    }
    const std::span<std::byte>* buffer = buffer_for(index, extras);
    if (buffer == nullptr) continue;
    check_room(index, *buffer, output);
    if (output.bytes().data() != buffer->data()) copy_to(output.bytes(), buffer->data());
    output.point_at(buffer->first(output.bytes().size()));
  }
}

}  // namespace tilefold
