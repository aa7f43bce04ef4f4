// Calls an operator that the application implements.
#include <memory>
#include <utility>

#include "graph/custom_nodes.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

using InputOperand = Operand<const std::byte>;
using OutputOperand = Operand<std::byte>;
using Attributes = std::map<std::string, Tensor, std::less<>>;

Tensor text_tensor(std::string_view text) {
  return Tensor::own({std::ssize(text)}, std::vector<std::uint8_t>(text.begin(), text.end()));
}

Tensor attribute_tensor(OpContext& op, const Attribute& attribute) {
  op.ignore(attribute.name);
  if (const auto* text = std::get_if<std::string>(&attribute.value)) return text_tensor(*text);
  if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute.value)) {
    std::string joined;
    for (const std::string& text : *texts) joined.append(text).push_back('\0');
    return text_tensor(joined);
  }
  return op.tensor(attribute.name).value_or(Tensor());
}

/// Turns the function's failure, or whatever it throws, into an `Error`.
template <class T>
Result<T> checked(const std::function<Result<T>(const OperatorCall&)>& function, const OperatorCall& call) {
  Result<T> result = [&]() -> Result<T> {
    try {
      return function(call);
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      return Failure{error.what()};
    } catch (...) {
      return Failure{"it threw an exception"};
    }
  }();
  if (!result) fail(result.code(), result.error());
  return result;
}

/// Sessions share it, so each run lists its operands in scratch memory. Outputs that nothing reads lie there
/// too.
struct CustomKernel {
  SharedOperator definition;
  Attributes attributes{};
  std::vector<Value> inputs{};
  std::vector<Value> outputs{};

  [[nodiscard]] std::size_t list_bytes() const {
    return whole_lines(sizeof(InputOperand) * (inputs.size() + outputs.size()));
  }
  static std::size_t whole_lines(std::size_t bytes) {
    return (bytes + cache_line - 1) / cache_line * cache_line;
  }

  void run(const RunContext& run) const {
    auto* listed_inputs = run.workers.scratch<InputOperand>(0);
    auto* listed_outputs = reinterpret_cast<OutputOperand*>(listed_inputs + inputs.size());
    std::byte* spare = run.workers.scratch<std::byte>(0) + list_bytes();
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const Value& input = inputs[index];
      listed_inputs[index] = {input.type, input.shape, {run.inputs[index], input.byte_size()}};
    }
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const Value& output = outputs[index];
      std::byte* first = run.outputs[index];
      if (first == nullptr) first = std::exchange(spare, spare + whole_lines(output.byte_size()));
      listed_outputs[index] = {output.type, output.shape, {first, output.byte_size()}};
    }
    static_cast<void>(checked(
        definition->run, {attributes, {listed_inputs, inputs.size()}, {listed_outputs, outputs.size()}}));
  }
};

}  // namespace

Kernel custom(OpContext& op) {
  const auto kernel = std::make_shared<CustomKernel>(CustomKernel{op.parameters<SharedOperator>()});
  for (const Attribute& attribute : op.node().attributes)
    kernel->attributes[attribute.name] = attribute_tensor(op, attribute);
  std::vector<InputOperand> inputs(op.input_count());
  kernel->inputs.resize(inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (!op.has_input(index)) continue;
    const Value& input = op.input(index);
    inputs[index] = {input.type, input.shape,
                     input.constant ? input.constant->bytes() : std::span<const std::byte>()};
    kernel->inputs[index].set_shape(input.type, input.shape);
  }

  const std::vector<OutputOperand> blanks(op.output_count());
  const std::vector<TensorType> types =
      *checked(kernel->definition->shapes, {kernel->attributes, inputs, blanks});
  require(types.size() == op.output_count(), ErrorCode::invalid_argument, "its operator gives shapes for ",
          types.size(), " output(s), but the node has ", op.output_count());
  kernel->outputs.resize(types.size());
  op.info.scratch_bytes = kernel->list_bytes();
  for (std::size_t index = 0; index < types.size(); ++index) {
    const auto& [type, shape] = types[index];
    require(size_of(type) != 0, ErrorCode::invalid_argument, "its operator gives output ", index, " no type");
    kernel->outputs[index].set_shape(type, shape);
    op.set_output(type, shape, index);
    if (!op.has_output(index)) {
      op.info.scratch_bytes += CustomKernel::whole_lines(kernel->outputs[index].byte_size());
      continue;
    }
    require(op.output(index).type == type && op.output(index).shape == shape, ErrorCode::invalid_argument,
            "its operator gives output ", index, " different shapes for the same inputs");
  }
  op.traits.random = true;  // it may read a sensor, or keep state
  op.info.algorithm = "custom";
  return [kernel](const RunContext& run) { kernel->run(run); };
}

}  // namespace tilefold::ops
