#include "runtime/deferred_step.hpp"

#include <algorithm>

#include "core/memory_account.hpp"
#include "core/ranges.hpp"
#include "graph/containers.hpp"

namespace tilefold {
namespace {

/// Enough for any list of axes, sizes or pads. Comparing more would cost as much as computing.
constexpr std::size_t most_compared = 2 * max_rank * sizeof(std::int64_t);

/// A larger result is freed after its last reader, as the nodes of a graph would together hold too much.
bool is_worth_keeping(std::size_t bytes) {
  constexpr std::size_t largest = 16 << 10;
  constexpr std::size_t share_of_limit = 1 << 16;
  return bytes <= largest && bytes <= memory_limit() / share_of_limit;
}

}  // namespace

DeferredStep::DeferredStep(const Graph& graph, const Node& node)
    : graph_(graph),
      node_(node),
      inputs_(node.inputs.size()),
      outputs_(node.outputs.size()),
      live_(node.inputs.size()),
      input_bytes_(node.inputs.size()),
      output_bytes_(node.outputs.size()) {
  const auto stand_in = [&](ValueId id, Value& value) -> Value* {
    if (id == no_value) return nullptr;
    const Value& planned = graph.values[id];
    value.name = planned.name;
    value.weight_id = planned.weight_id;
    if (planned.constant) value.set_constant(*planned.constant);
    return &value;
  };
  for (std::size_t index = 0; index < inputs_.size(); ++index)
    operands_.inputs.push_back(stand_in(node.inputs[index], inputs_[index].value));
  for (std::size_t index = 0; index < outputs_.size(); ++index)
    operands_.outputs.push_back(stand_in(node.outputs[index], outputs_[index].value));
  operands_.live = live_;
}

bool DeferredStep::run(const RunValues& frame, DeferredContext& context) {
  if (needs_evaluate_ || (!bind_inputs(frame) && !prepare_kernel(context))) return false;
  try {
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      if (node_.outputs[index] != no_value) bind_output(index, frame);
    }
    if (!kernel_) return true;
    const Environment& environment = context.environment;
    kernel_({input_bytes_,
             output_bytes_,
             context.workers,
             *environment.backend().kernels,
             {},
             {},
             environment.random});
  } catch (const Error& error) {
    fail(mention(node_), ": ", error);
  }
  if (!is_prepared_) kernel_ = nullptr;  // it may hold a copy of a large input
  return true;
}

bool DeferredStep::bind_inputs(const RunValues& frame) {
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const ValueId id = node_.inputs[index];
    if (id == no_value) continue;
    const Value& planned = graph_.values[id];
    const Tensor& result = frame.results[id];
    const DataType type = planned.has_shape ? planned.type : result.type();
    const Shape& shape = planned.has_shape ? planned.shape : result.shape();
    const std::byte* bytes =
        planned.has_shape ? frame.roots[planned.root] + planned.offset * static_cast<Index>(size_of(type))
                          : result.bytes().data();
    input_bytes_[index] = bytes;

    Value& value = inputs_[index].value;
    if (!value.has_shape || value.type != type || value.shape != shape) {
      is_prepared_ = false;
      value.set_shape(type, shape);
      live_[index].tensor = {type, shape, {}};
    } else if (is_prepared_ && live_[index].was_read) {
      const std::span<const std::byte> known = live_[index].tensor.bytes();
      is_prepared_ = std::equal(known.begin(), known.end(), bytes);
    }
  }
  return is_prepared_;
}

bool DeferredStep::prepare_kernel(DeferredContext& context) {
  kernel_ = nullptr;
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    auto& [value, contents] = inputs_[index];
    if (is_container(value.type)) return false;
    if (!value.has_shape || value.constant) continue;
    std::span bytes(input_bytes_[index], value.byte_size());
    if (bytes.size() <= most_compared) {
      contents.resize(most_compared / sizeof(std::uint64_t));
      auto* copy = reinterpret_cast<std::byte*>(contents.data());
      bytes = {copy, copy_to(bytes, copy)};
    }
    live_[index].tensor.point_at(bytes);
    live_[index].was_read = false;
  }
  for (Output& output : outputs_) {
    output.value.has_shape = false;
    output.value.constant.reset();
  }

  const auto [lacks, traits] = describe(node_, operands_, context.environment);
  needs_evaluate_ =
      lacks != Description::Lack::nothing || traits.layout == Layout::channels_last ||
      std::ranges::any_of(outputs_, [](const Output& each) { return is_container(each.value.type); });
  if (needs_evaluate_) return false;

  const auto* views = traits.as<kind::Views>();
  Operands pending = operands_;
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    Output& output = outputs_[index];
    output.part.reset();
    if (views != nullptr && index < views->outputs.size() && output.value.count() > 0 &&
        is_planar(views->outputs[index]))
      output.part = static_cast<std::size_t>(views->outputs[index].offset) * size_of(output.value.type);
    if (output.part || output.value.constant) pending.outputs[index] = nullptr;
  }
  Prepared prepared = prepare(node_, pending, context.environment);
  if (prepared.info.scratch_bytes > context.workers.scratch_bytes())
    context.workers = Workers(Threads(context.environment.options()), prepared.info.scratch_bytes);
  kernel_ = std::move(prepared.kernel);
  is_prepared_ = std::ranges::none_of(live_, [](const LiveInput& input) {
    return input.was_read && input.tensor.bytes().size() > most_compared;
  });
  return true;
}

void DeferredStep::bind_output(std::size_t index, const RunValues& frame) {
  Output& output = outputs_[index];
  Value& value = output.value;
  Tensor& result = frame.results[node_.outputs[index]];
  output_bytes_[index] = nullptr;
  if (value.constant) {
    output.buffers.set(result, *value.constant);
    if (!is_worth_keeping(value.byte_size())) {
      value.constant.reset();
      is_prepared_ = false;
    }
  } else if (!output.part) {
    output_bytes_[index] = output.buffers.place(result, value.type, value.shape);
  } else {
    const std::span bytes(input_bytes_[0] + *output.part, value.byte_size());
    const std::optional<Tensor>& constant = inputs_[0].value.constant;
    const std::shared_ptr<const void>& owner =
        (constant ? *constant : frame.results[node_.inputs[0]]).owner();
    // A view of borrowed memory would not outlast that memory.
    if (owner) {
      if (result.type() != value.type || result.shape() != value.shape)
        result = {value.type, value.shape, {}};
      result.point_at(bytes, owner);
    } else {
      copy_to(bytes, output.buffers.place(result, value.type, value.shape));
    }
  }
  if (!is_worth_keeping(result.bytes().size())) output.buffers.release();
  frame.roots[node_.outputs[index]] = const_cast<std::byte*>(result.bytes().data());
}

DeferredSteps::DeferredSteps(const Program& program, const Options& options)
    : program_(program),
      context_{{options, *program.inherited_choices, &program.model->packed_weights},
               Workers(Threads(options))},
      steps_(program.layers.size()) {}

bool DeferredSteps::run(std::size_t layer, const RunValues& frame, RandomStream* random) {
  std::unique_ptr<DeferredStep>& step = steps_[layer];
  if (!step) step = std::make_unique<DeferredStep>(program_.graph, program_.node_of(layer));
  context_.environment.random = random;
  return step->run(frame, context_);
}

}  // namespace tilefold
