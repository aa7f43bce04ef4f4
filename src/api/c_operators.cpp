// The C API's custom operators.
#include "api/c_handles.hpp"

struct tilefold_call {  // NOLINT(readability-identifier-naming): the C header names it
  const tilefold::OperatorCall& call;
  std::vector<tilefold::TensorType> types{};  ///< empty in a run
  tilefold::Result<> outcome{};
};

namespace tilefold::c {
namespace {

template <class Byte>
tilefold_tensor operand_at(std::span<const Operand<Byte>> operands, std::size_t index) {
  if (index >= operands.size()) return {};
  return c_tensor(operands[index].type, operands[index].shape, operands[index].bytes);
}

}  // namespace

CustomOperator operator_of(const tilefold_operator& from) {
  const auto shapes = [function = given(from.shapes, "shapes"), application = from.application](
                          const OperatorCall& node) -> Result<std::vector<TensorType>> {
    tilefold_call call{node, std::vector<TensorType>(node.outputs.size())};
    if (const char* message = function(application, &call)) return Failure{message};
    if (!call.outcome) return Failure{call.outcome.error(), call.outcome.code()};
    return std::move(call.types);
  };
  const auto run = [function = given(from.run, "run"),
                    application = from.application](const OperatorCall& node) -> Result<> {
    tilefold_call call{node};
    if (const char* message = function(application, &call)) return Failure{message};
    return call.outcome;
  };
  return {from.domain != nullptr ? from.domain : "", given(from.name, "name"), shapes, run};
}

}  // namespace tilefold::c

namespace c = tilefold::c;

size_t tilefold_call_input_count(const tilefold_call* call) {
  return call != nullptr ? call->call.inputs.size() : 0;
}

size_t tilefold_call_output_count(const tilefold_call* call) {
  return call != nullptr ? call->call.outputs.size() : 0;
}

tilefold_tensor tilefold_call_attribute(const tilefold_call* call, const char* name) {
  if (call == nullptr || name == nullptr) return {};
  const auto found = call->call.attributes.find(std::string_view(name));
  if (found == call->call.attributes.end()) return {};
  return c::c_tensor(found->second.type(), found->second.shape(), found->second.bytes());
}

tilefold_tensor tilefold_call_input(const tilefold_call* call, size_t index) {
  return call != nullptr ? c::operand_at(call->call.inputs, index) : tilefold_tensor{};
}

tilefold_tensor tilefold_call_output(const tilefold_call* call, size_t index) {
  return call != nullptr ? c::operand_at(call->call.outputs, index) : tilefold_tensor{};
}

void* tilefold_call_output_data(const tilefold_call* call, size_t index) {
  return index < tilefold_call_output_count(call) ? call->call.outputs[index].bytes.data() : nullptr;
}

void tilefold_call_set_output(tilefold_call* call, size_t index, int type, int rank, const ptrdiff_t* shape) {
  if (call == nullptr || !call->outcome) return;
  call->outcome = tilefold::guarded([&] {
    tilefold::require(index < call->types.size(), "output ", index, " cannot be given a shape in this call");
    tilefold::require(tilefold_type_size(type) != 0, "output ", index, " has the unknown type ", type);
    const auto sizes = c::sizes_of(shape, rank);
    call->types[index] = {static_cast<tilefold::DataType>(type), {sizes.begin(), sizes.end()}};
  });
}
