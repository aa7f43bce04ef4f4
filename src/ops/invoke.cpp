#include "ops/invoke.hpp"

#include <algorithm>

#include "core/denormals.hpp"
#include "ops/engines/convert.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/environment.hpp"
#include "ops/precision.hpp"
#include "ops/registry.hpp"

namespace tilefold {
namespace {

template <class Body>
auto naming(const Node& node, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(mention(node), ": ", error);
  }
}

Kernel call(OpContext& op) {
  const Definition* definition = find_definition(op.node());
  if (definition == nullptr) fail(ErrorCode::unsupported, "the operator is not supported");
  const std::size_t count = op.input_count() - op.node().captured;
  // Fusion adds inputs, and has come by the time a kernel is wanted.
  require(!op.shapes_only() || definition->inputs.contains(static_cast<std::int64_t>(count)),
          "it cannot take ", count, " inputs");
  if (op.opset() < 6) op.ignore("consumed_inputs");  // an early hint about reusing memory
  op.traits.layout = definition->layout;
  return definition->function(op);
}

bool is_pending(const Value* output) { return output != nullptr && !output->constant; }

const std::byte* bytes_of(const Value* value) {
  return value != nullptr && value->constant ? value->constant->bytes().data() : nullptr;
}

Tensor tensor_over(const Value& value, const std::shared_ptr<const Buffer>& buffer) {
  return {value.type, value.shape, {buffer->data(), buffer->size()}, buffer};
}

/// Moves a value's elements to a new buffer, where they lie as `to` says.
void rearrange(Value& value, const View& to, const KernelTable& kernels) {
  const auto buffer = std::make_shared<const Buffer>(value.byte_size());
  const Workers workers;
  StridedCopy({value.shape, value.strides}, to, value.type)
      .run(bytes_of(&value), buffer->data(), {{}, {}, workers, kernels});
  value.constant = tensor_over(value, buffer);
  value.strides = to.strides;
}

View channels_last_view(const Value& value) {
  return packed_view(value.shape, channels_last_order(value.rank()));
}

/// Gives each output that is a contiguous part of the input those bytes, so that reshaping a weight is free.
void share_contiguous_views(const std::vector<View>& views, const Operands& operands) {
  for (std::size_t index = 0; index < views.size(); ++index) {
    Value* output = operands.outputs[index];
    const std::optional<Tensor>& whole = operands.inputs[0]->constant;
    if (!is_pending(output) || !whole || output->count() == 0 || !is_planar(views[index])) continue;
    const std::byte* first = element_at(whole->bytes().data(), views[index].offset, size_of(output->type));
    output->constant = Tensor(output->type, output->shape, {first, output->byte_size()}, whole->owner());
  }
}

void run_once(const Node& node, const Operands& operands, Environment& environment) {
  std::vector<const std::byte*> inputs;
  inputs.reserve(operands.inputs.size());
  for (const Value* input : operands.inputs) inputs.push_back(bytes_of(input));
  std::vector<std::byte*> outputs(operands.outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    Value* output = operands.outputs[index];
    if (output == nullptr) continue;
    const auto buffer = naming(node, [&] { return std::make_shared<const Buffer>(output->byte_size()); });
    outputs[index] = buffer->data();
    output->constant = tensor_over(*output, buffer);
  }

  const Prepared prepared = prepare(node, operands, environment);
  if (!prepared.kernel) return;
  naming(node, [&] {
    const Workers workers(Threads(environment.options()), prepared.info.scratch_bytes);
    const FlushDenormals flush;
    prepared.kernel({inputs, outputs, workers, *environment.backend().kernels, {}, {}, environment.random});
  });
}

bool evaluate_in_float32(const Node& node, const Operands& operands, Environment& environment) {
  std::deque<Value> twins;
  Operands wide = operands;
  for (const Value*& input : wide.inputs) {
    if (input == nullptr || !is_other_float(input->type)) continue;
    convert_constant(twins.emplace_back(*input), DataType::float32, environment);
    input = &twins.back();
  }
  for (Value* output : operands.outputs) {
    if (output != nullptr) output->has_shape = false;
  }
  if (!evaluate(node, wide, environment)) return false;
  for (std::size_t index = 0; index < operands.outputs.size(); ++index) {
    Value* output = operands.outputs[index];
    if (output != nullptr)
      convert_constant(*output, restored_type(node, operands, index, output->type), environment);
  }
  return true;
}

void run_channels_last(const Node& node, Operands operands, Environment& environment) {
  const KernelTable& kernels = *environment.backend().kernels;
  Value image = *operands.inputs[0];
  rearrange(image, channels_last_view(image), kernels);
  operands.inputs[0] = &image;
  Value& output = *operands.outputs[0];
  output.strides = channels_last_view(output).strides;
  run_once(node, operands, environment);
  rearrange(output, planar_view(output.shape), kernels);
}

}  // namespace

Description describe(const Node& node, const Operands& operands, Environment& environment) {
  return naming(node, [&]() -> Description {
    OpContext op(node, operands, environment, true);
    try {
      call(op);
    } catch (const NeedsData&) {
      return {Description::Lack::data};
    } catch (const NeedsFloat32&) {
      return {Description::Lack::float32};
    }
    op.check_attributes_read();
    for (std::size_t index = 0; index < op.output_count(); ++index) {
      require(!op.has_output(index) || op.output(index).has_shape, "it has no output ", index);
    }
    return {.traits = std::move(op.traits)};
  });
}

Prepared prepare(const Node& node, const Operands& operands, Environment& environment) {
  const auto is_empty = [](const Value* output) { return output == nullptr || output->count() == 0; };
  if (std::ranges::all_of(operands.outputs, is_empty)) return {};
  return naming(node, [&] {
    OpContext op(node, operands, environment, false);
    Kernel kernel = call(op);
    return Prepared{std::move(kernel), std::move(op.info)};
  });
}

bool evaluate(const Node& node, const Operands& operands, Environment& environment) {
  const auto [lacks, traits] = describe(node, operands, environment);
  if (lacks == Description::Lack::float32) return evaluate_in_float32(node, operands, environment);
  if (lacks == Description::Lack::data || (traits.random && environment.random == nullptr)) return false;
  if (const auto* views = traits.as<kind::Views>()) share_contiguous_views(views->outputs, operands);
  Operands rest = operands;
  std::ranges::replace_if(rest.outputs, std::not_fn(is_pending), nullptr);
  if (std::ranges::none_of(rest.outputs, is_pending)) return true;
  if (traits.layout == Layout::channels_last) {
    run_channels_last(node, std::move(rest), environment);
  } else {
    run_once(node, rest, environment);
  }
  return true;
}

}  // namespace tilefold
