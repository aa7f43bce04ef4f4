#include "runtime/loaded_model.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "core/build.hpp"
#include "core/hash.hpp"
#include "graph/nesting.hpp"
#include "onnx/narrow_uses.hpp"
#include "onnx/unreadable.hpp"
#include "ops/registry.hpp"
#include "ops/trees.hpp"
#include "passes/passes.hpp"
#include "passes/weights.hpp"

namespace tilefold {
namespace {

void list_operators(const Graph& graph, std::set<std::string>& operators) {
  for (const Node& node : graph.nodes) {
    if (!node.internal) operators.insert(node.op);
    for (const Body& body : bodies_of(node)) list_operators(*body.graph, operators);
  }
}

/// Makes the ids by which plans and packed files know a weight. They follow from names, and not from the
/// order of loading, which options and builds may change.
class WeightIds {
 public:
  /// Every value must be offered, constant or not, as functions and passes repeat names.
  std::uint64_t next(std::uint64_t graph, const Value& value) {
    const std::uint64_t name = hash_of(value.name, graph);
    return hash_of(concat(" ", repeats_[name]++, " ", value.type, " ", value.shape), name);
  }

 private:
  std::map<std::uint64_t, std::size_t> repeats_;
};

/// Runs the load passes, in nested graphs too, and gives each weight its id. `path` stands for the graph.
void settle_weights(Graph& graph, Environment& environment, WeightIds& ids, std::uint64_t path,
                    std::set<std::string>& operators) {
  if constexpr (has_self_attention || keeps("FlexAttention")) unfuse_attention(graph);
  unfuse_layers(graph);
  if (has_quantization) unfuse_quantized(graph);
  list_operators(graph, operators);
  if constexpr (keeps("DequantizeLinear") || keeps("GatherBlockQuantized")) pack_low_bit_weights(graph);
  fold_constants(graph, environment);
  if constexpr (has_trees) compile_trees(graph, environment);
  const std::vector<bool> weights = find_weights(graph);
  std::vector<bool> dequantized(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (dequantizes_weights(graph, node, weights)) dequantized[node.outputs[0]] = true;
  }
  for (ValueId index = 0; index < graph.values.size(); ++index) {
    Value& value = graph.values[index];
    const std::uint64_t id = ids.next(path, value);
    if ((value.constant || dequantized[index]) && value.weight_id == 0) value.weight_id = id;
  }
  for (Node& node : graph.nodes) {
    pass_constants_down(graph, node, [&](Graph& body) {
      settle_weights(body, environment, ids, hash_of(concat("/", node.name, "/"), path), operators);
    });
  }
}

}  // namespace

LoadedModel::LoadedModel(std::string source, Graph parsed, const Limits& given_limits)
    : name(std::move(source)),
      graph(std::move(parsed)),
      unsupported(unsupported_operators(graph)),
      limits(given_limits) {
  const Options options{.threads = 1};
  const ConvChoices choices;
  Environment environment(options, choices, nullptr);
  WeightIds ids;
  list_operators(graph, operators);
  try {
    settle_narrow_uses(graph);
    settle_weights(graph, environment, ids, hash_of(""), operators);
    check_readable(graph);
  } catch (const Error& error) {
    // Missing operators come first, as they are usually why a model has such types at all.
    fail(unsupported.empty() ? error.code() : ErrorCode::unsupported, "cannot load ", quote(name), ": ",
         unsupported.empty() ? "" : refusal() + ". Also, ", error);
  }
  // A small build may keep a fused operator, but not its parts.
  if (!chosen_operators.empty() && unsupported.empty()) unsupported = unsupported_operators(graph);
}

std::string LoadedModel::refusal() const {
  std::string list;
  for (const std::string& line : unsupported) list += concat(list.empty() ? "" : "; ", line);
  return concat("unsupported operators: ", list,
                chosen_operators.empty() ? "" : " (this build keeps only those in TILEFOLD_OPERATORS)");
}

bool declares(const Port& input, const Shape& shape) {
  const auto fits = [](Index declared, Index size) { return declared == -1 || declared == size; };
  return !input.shape || std::ranges::equal(*input.shape, shape, fits);
}

void check_shape(const Port& input, const Shape& shape) {
  if (input.shape && !declares(input, shape)) {
    fail(ErrorCode::invalid_argument, "input ", quote(input.name), " must have shape ", *input.shape,
         ", not ", shape);
  }
  try {
    require(shape.size() <= max_rank, "it has ", shape.size(), " axes, and the limit is ", max_rank);
    checked_product({checked_product(shape), static_cast<Index>(size_of(input.type))});
  } catch (const Error& error) {
    fail(ErrorCode::invalid_argument, "input ", quote(input.name), ": ", error);
  }
}

void check_inputs(const Graph& graph, std::span<const Tensor> inputs) {
  const std::span<const Port> ports = callers_ports(graph.inputs);
  if (inputs.size() != ports.size()) {
    std::string names;
    for (const Port& input : ports) names += concat(names.empty() ? "" : ", ", quote(input.name));
    fail(ErrorCode::invalid_argument, "the model takes ", ports.size(), " input(s) (", names, "), not ",
         inputs.size());
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = ports[index];
    const Tensor& tensor = inputs[index];
    if (tensor.type() != port.type)
      fail(ErrorCode::invalid_argument, "input ", quote(port.name), " must be ", port.type, ", not ",
           tensor.type());
    check_shape(port, tensor.shape());
    const std::size_t size = static_cast<std::size_t>(checked_product(tensor.shape())) * size_of(port.type);
    if (tensor.bytes().size() != size) {
      fail(ErrorCode::invalid_argument, "input ", quote(port.name), " holds ", tensor.bytes().size(),
           " bytes, but ", port.type, " ", tensor.shape(), " takes ", size);
    }
    if (reinterpret_cast<std::uintptr_t>(tensor.bytes().data()) % size_of(port.type) != 0) {
      fail(ErrorCode::invalid_argument, "input ", quote(port.name), " is not aligned to its ",
           size_of(port.type), "-byte elements");
    }
  }
}

bool share_bytes(std::span<const std::byte> a, std::span<const std::byte> b) {
  constexpr std::less<> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

void check_outputs(const Graph& graph, std::span<const Tensor> inputs,
                   std::span<const std::span<std::byte>> buffers) {
  const std::size_t outputs = callers_ports(graph.outputs).size();
  require(buffers.size() == outputs, ErrorCode::invalid_argument, "the model has ", outputs,
          " output(s), not ", buffers.size());
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    const auto check_apart = [&](std::span<const std::byte> other, const Port& port) {
      if (share_bytes(buffers[index], other))
        fail(ErrorCode::invalid_argument, "the buffer for output ", quote(graph.outputs[index].name),
             " overlaps ", quote(port.name));
    };
    for (std::size_t input = 0; input < inputs.size(); ++input)
      check_apart(inputs[input].bytes(), graph.inputs[input]);
    for (std::size_t earlier = 0; earlier < index; ++earlier)
      check_apart(buffers[earlier], graph.outputs[earlier]);
  }
}

}  // namespace tilefold
