// Field numbers are those of onnx.proto.
#include "onnx/reader.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/error.hpp"
#include "graph/custom_nodes.hpp"
#include "graph/nesting.hpp"
#include "onnx/alignment.hpp"
#include "onnx/extra_outputs.hpp"
#include "onnx/functions.hpp"
#include "onnx/narrow_uses.hpp"
#include "onnx/other_formats.hpp"
#include "onnx/ports.hpp"
#include "onnx/sparse.hpp"
#include "onnx/tensor_reader.hpp"
#include "onnx/unreadable.hpp"

namespace tilefold {
namespace {

constexpr int max_nesting = 32;

/// Whether a TensorProto has a type that the library lacks. One that names no type is malformed instead.
bool is_unreadable(Message tensor) {
  try {
    if (const auto code = find_integer(tensor, 2)) read_data_type(*code);
    return false;
  } catch (const Error&) {
    return true;
  }
}

/// The TensorProto that holds a tensor's name and type.
Message values_of(Message tensor, bool is_sparse) {
  return is_sparse ? find_message(tensor, 1).value_or(Message()) : tensor;
}

/// The TensorProto of a NodeProto that is a Constant of a narrow type.
std::optional<Message> narrow_constant(Message node) {
  if (find_text(node, 4) != "Constant") return {};
  const std::optional<Message> tensor = find_message(find_message(node, 5).value_or(Message()), 5);
  return tensor && find_narrow_type(find_integer(*tensor, 2).value_or(0)) != nullptr ? tensor : std::nullopt;
}

/// What the readers of all a model's graphs share.
struct ModelContext {
  TensorReader& tensors;
  Functions& functions;
  std::span<const SharedOperator> operators;
};

/// Reads one GraphProto, or the body of a FunctionProto.
class GraphReader {
 public:
  GraphReader(const ModelContext& model, const Scope& scope, int depth)
      : model_(model), scope_(scope), depth_(depth) {
    require(depth_ <= max_nesting, ErrorCode::over_limit, "graphs and functions are nested more than ",
            max_nesting, " deep");
  }

  /// `overridden` names the initializers that are to be inputs.
  Graph read(Message message, std::span<const std::string> overridden = {},
             std::span<const std::string> extra_outputs = {}) && {
    overridden_ = overridden;
    std::vector<DeclaredPort> declared_inputs;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(1): add_node(message.get_message()); break;
        case bytes_field(5): read_initializer(message.get_message(), false); break;
        case bytes_field(11): declared_inputs.push_back(read_port(message.get_message())); break;
        case bytes_field(12): add_output(read_port(message.get_message())); break;
        case bytes_field(15): read_initializer(message.get_message(), true); break;
        default: message.skip();
      }
    }
    std::vector<Port> inputs;
    for (auto& [port, complaint] : declared_inputs) {
      if (initializers_.contains(port.name)) {
        if (depth_ == 0) graph_.overridable.push_back(std::move(port));
      } else if (depth_ == 0 && port.type == DataType::undefined) {
        if (complaint.empty())
          complaint = concat("input ", quote(port.name), " is not a tensor of a known type");
        graph_.nodes.push_back(unreadable_node(define(port.name), complaint));
      } else {
        inputs.push_back(std::move(port));
      }
    }
    for (const std::string& name : overridden) {
      require(std::ranges::count(inputs, name, &Port::name) > 0, ErrorCode::invalid_argument,
              "it has no input ", quote(name), " to override");
    }
    for (const std::string& name : extra_outputs) add_extra_output(graph_, name);
    return finish(std::move(inputs));
  }

 private:
  /// Only a model's own outputs reach the caller, so a nested graph's may have any type.
  void add_output(DeclaredPort output) {
    if (depth_ == 0 && !output.complaint.empty())
      output.port.value =
          add_unreadable(output.complaint + "; export the model without this output, or with numbers in it");
    graph_.outputs.push_back(std::move(output.port));
  }

  ValueId add_unreadable(const std::string& complaint) {
    const ValueId id = graph_.add_value("");
    defined_.push_back(true);
    graph_.nodes.push_back(unreadable_node(id, complaint));
    return id;
  }

  Graph finish(std::vector<Port> inputs) {
    for (Port& input : inputs) {
      input.value = define(input.name);
      graph_.inputs.push_back(std::move(input));
    }
    for (Port& output : graph_.outputs) {
      if (output.value == no_value) output.value = find(output.name);
    }
    capture_undefined_values();
    sort_nodes(graph_);
    align_constants(graph_);
    return std::move(graph_);
  }

  Graph read_function(Message message) && {
    const auto port = [&] { return Port{no_value, message.get_string(), DataType::undefined, {}}; };
    std::vector<Port> inputs;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(4): inputs.push_back(port()); break;
        case bytes_field(5): graph_.outputs.push_back(port()); break;
        case bytes_field(7): add_node(message.get_message()); break;
        default: message.skip();
      }
    }
    return finish(std::move(inputs));
  }

  void add_node(Message message) {
    if (const std::optional<Message> tensor = narrow_constant(message)) {
      NamedTensor named = model_.tensors.read(*tensor, true);
      named.name = find_text(message, 2);
      return add_initializer(std::move(named));
    }
    Node node = read_node(message);
    if constexpr (has_custom_operators) resolve_custom_operator(node);
    if (const std::optional<Message> function = model_.functions.find(node, find_text(message, 8))) {
      inline_call(node, *function);
    } else {
      graph_.nodes.push_back(std::move(node));
    }
  }

  /// The node's new operator has a name that no pass or function matches.
  void resolve_custom_operator(Node& node) const {
    for (const SharedOperator& custom : model_.operators) {
      if (custom->name != node.op || canonical_domain(custom->domain) != node.domain) continue;
      if (!bodies_of(node).empty())
        fail(ErrorCode::unsupported, mention(node), ": a custom operator cannot take a graph");
      node.op = concat(node.domain.empty() ? "ai.onnx" : node.domain, ":", node.op);
      node.internal = true;
      node.parameters = custom;
      return;
    }
  }

  void inline_call(const Node& call, Message function) {
    if (!bodies_of(call).empty()) fail(mention(call), ": a graph cannot be passed to a function");
    Scope scope = scope_.enter(call, function);
    for (Message rest = function; rest.next(11, protozero::pbf_wire_type::length_delimited);) {
      Attribute by_default = read_attribute(rest.get_message());
      require(attribute_complaint_.empty(), attribute_complaint_);
      const bool is_graph = std::holds_alternative<std::shared_ptr<const Graph>>(by_default.value);
      if (is_graph) fail(mention(call), ": a graph cannot be passed to a function");
      scope.attributes.push_back(std::move(by_default));
    }
    const Graph body = GraphReader(model_, scope, depth_ + 1).read_function(function);
    if (!body.captures.empty())
      fail(mention(call), ": value ", quote(body.values[body.captures[0]].name),
           " is used but never defined");
    if (call.inputs.size() > body.inputs.size())
      fail(mention(call), ": it cannot take ", call.inputs.size(), " inputs");
    for (Node& node : inline_body(graph_, body, call.inputs, call)) graph_.nodes.push_back(std::move(node));
    defined_.resize(graph_.values.size(), true);
  }

  /// A name gets its value when first met, which may be before its definition.
  ValueId find(std::string_view name) {
    const auto [entry, is_new] = ids_.try_emplace(std::string(name), graph_.values.size());
    if (is_new) {
      graph_.add_value(entry->first);
      defined_.push_back(false);
    }
    return entry->second;
  }

  ValueId define(std::string_view name) {
    const ValueId id = find(name);
    if (defined_[id]) fail("value ", quote(name), " is defined twice");
    defined_[id] = true;
    return id;
  }

  void capture_undefined_values() {
    for (ValueId id = 0; id < defined_.size(); ++id) {
      if (defined_[id]) continue;
      if (depth_ == 0) fail("value ", quote(graph_.values[id].name), " is used but never defined");
      graph_.captures.push_back(id);
    }
  }

  void read_initializer(Message message, bool is_sparse) {
    const Message values = values_of(message, is_sparse);
    const std::string_view name = find_text(values, 8);
    if (std::ranges::count(overridden_, name) > 0) return;
    try {
      add_initializer(is_sparse ? read_sparse(model_.tensors, message)
                                : model_.tensors.read(message, true, true));
    } catch (const Error& error) {
      if (!is_unreadable(values)) throw;
      graph_.nodes.push_back(unreadable_node(define(name), error.what()));
      initializers_.insert(name);
    }
  }

  void add_initializer(NamedTensor named) {
    ValueId id = define(named.name);
    initializers_.insert(named.name);
    if (named.narrow) {
      const ValueId unpacked = std::exchange(id, graph_.add_value(std::string(named.name)));
      defined_.push_back(true);
      graph_.nodes.push_back(unpacking_node(std::string(named.name), *named.narrow, id, unpacked));
    }
    graph_.values[id].set_constant(std::move(named.tensor));
  }

  Node read_node(Message message) {
    model_.functions.count_node(scope_.caller != nullptr);
    Node node;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(1): {
          const std::string_view name = read_text(message);
          node.inputs.push_back(name.empty() ? no_value : find(name));
          break;
        }
        case bytes_field(2): {
          const std::string_view name = read_text(message);
          node.outputs.push_back(name.empty() ? no_value : define(name));
          break;
        }
        case bytes_field(3): node.name = read_text(message); break;
        case bytes_field(4): node.op = read_text(message); break;
        case bytes_field(5): add_attribute(node, message.get_message()); break;
        case bytes_field(7): node.domain = canonical_domain(read_text(message)); break;
        default: message.skip();
      }
    }
    // Before opset 14 this operator trains if it has further outputs, which empty names are not.
    while (node.op == "BatchNormalization" && node.outputs.size() > 1 && node.outputs.back() == no_value)
      node.outputs.pop_back();
    if (node.name.empty() && !node.outputs.empty() && node.outputs[0] != no_value) {
      node.name = graph_.values[node.outputs[0]].name;
    }
    node.opset = scope_.opset_of(node.domain);
    node.label = node.op;
    // As an input, the complaint lasts as long as the node does.
    if (!attribute_complaint_.empty())
      node.inputs.push_back(add_unreadable(std::exchange(attribute_complaint_, {})));
    add_captured_inputs(node);
    return node;
  }

  /// A reference to an attribute that the function's caller left out is itself left out.
  void add_attribute(Node& node, Message message) {
    const std::string_view reference = find_text(message, 21);
    if (reference.empty()) {
      node.attributes.push_back(read_attribute(message, node.op == "Constant"));
      return;
    }
    const auto given = std::ranges::find(scope_.attributes, reference, &Attribute::name);
    if (given == scope_.attributes.end()) return;
    model_.functions.count_copy(*given);
    node.attributes.push_back({std::string(find_text(message, 1)), given->value});
  }

  void add_captured_inputs(Node& node) {
    for (const Attribute& attribute : node.attributes) {
      const auto* nested = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
      if (nested == nullptr) continue;
      for (const ValueId id : (*nested)->captures) node.inputs.push_back(find((*nested)->values[id].name));
      node.captured += (*nested)->captures.size();
    }
  }

  Tensor read_tensor_attribute(Message message, bool is_sparse, bool may_be_weights = false) {
    try {
      return (is_sparse ? read_sparse(model_.tensors, message)
                        : model_.tensors.read(message, false, may_be_weights))
          .tensor;
    } catch (const Error& error) {
      if (!is_unreadable(values_of(message, is_sparse))) throw;
      attribute_complaint_ = error.what();
      return {};
    }
  }

  Attribute read_attribute(Message message, bool may_be_weights = false) {
    Attribute attribute;
    auto& value = attribute.value;
    std::vector<float> floats;
    std::vector<std::int64_t> integers;
    std::vector<std::string> texts;
    std::int64_t kind = 0;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(1): attribute.name = read_text(message); break;
        case float_field(2): value = message.get_float(); break;
        case varint_field(3): value = message.get_int64(); break;
        case bytes_field(4): value = message.get_string(); break;
        case bytes_field(5):
          value = read_tensor_attribute(message.get_message(), false, may_be_weights);
          break;
        case bytes_field(6):
          value = std::make_shared<const Graph>(
              GraphReader(model_, scope_, depth_ + 1).read(message.get_message()));
          break;
        case float_field(7):
        case bytes_field(7): read_repeated(message, floats); break;
        case varint_field(8):
        case bytes_field(8): read_repeated(message, integers); break;
        case bytes_field(9): texts.push_back(message.get_string()); break;
        case bytes_field(22): value = read_tensor_attribute(message.get_message(), true); break;
        case varint_field(20): kind = message.get_int64(); break;
        default: message.skip();
      }
    }
    // Writers may leave out a zero or an empty list, and the oldest leave out the kind.
    const bool is_unset = std::holds_alternative<std::monostate>(value);
    if (kind == 1 && is_unset) value = 0.0F;
    if (kind == 2 && is_unset) value = std::int64_t{0};
    if (kind == 3 && is_unset) value = std::string();
    if (kind == 6 || !floats.empty()) value = std::move(floats);
    if (kind == 7 || !integers.empty()) value = std::move(integers);
    if (kind == 8 || !texts.empty()) value = std::move(texts);
    return attribute;
  }

  const ModelContext& model_;
  const Scope& scope_;
  int depth_;
  Graph graph_;
  std::unordered_map<std::string, ValueId> ids_;
  std::unordered_set<std::string_view> initializers_;
  std::vector<bool> defined_;
  std::span<const std::string> overridden_;
  std::string attribute_complaint_;  ///< about the node that is being read
};

[[maybe_unused]] std::vector<SharedOperator> shared_operators(const std::vector<CustomOperator>& given) {
  std::vector<SharedOperator> operators;
  for (const CustomOperator& custom : given) {
    require(custom.shapes && custom.run, ErrorCode::invalid_argument, "the custom operator ",
            quote(custom.name), " needs both of its functions");
    operators.push_back(std::make_shared<const CustomOperator>(custom));
  }
  return operators;
}

Graph read_model(Message message, TensorReader& tensors, const LoadOptions& options) {
  const std::optional<Message> body = find_message(message, 7);
  if (!body) fail("it holds no graph");
  const Scope scope{.opsets = read_opsets(message, 8)};
  require(!scope.opsets.empty(), "it imports no operator set, so it may be cut short");

  Functions functions(message, options.limits.nodes);
  require(has_custom_operators || options.operators.empty(), ErrorCode::unsupported,
          "this build has no custom operators, as TILEFOLD_CUSTOM_OPERATORS is off");
  std::vector<SharedOperator> operators;
  if constexpr (has_custom_operators) operators = shared_operators(options.operators);
  const ModelContext model{tensors, functions, operators};
  Graph graph = GraphReader(model, scope, 0).read(*body, options.overridden, options.extra_outputs);
  require(!graph.outputs.empty(), "its graph has no outputs");
  return graph;
}

Tensor read_tensor(Message message, TensorReader& tensors) { return tensors.read(message).tensor; }

template <class Read>
auto read_proto(OnnxSource& source, std::string_view kind, const Read& read) {
  const FileContents& file = source.file;
  TensorReader tensors(source);
  const auto refusal = [&](const std::string& reason) {
    const std::string_view format = other_format(file.text());
    return concat("cannot load ", quote(source.name), ": ",
                  format.empty() ? reason : concat("it is not an ONNX ", kind, ", but ", format));
  };
  try {
    require(!file.bytes.empty(), "the file is empty");
    require(file.bytes.size() <= std::numeric_limits<std::ptrdiff_t>::max(), ErrorCode::over_limit,
            "a 32-bit system cannot read a protobuf of over 2 GiB; save the weights as external data");
    return read(Message(file.text().data(), file.text().size()), tensors);
  } catch (const protozero::end_of_buffer_exception&) {
    fail(refusal(concat("it is cut short, or is not an ONNX ", kind)));
  } catch (const protozero::exception&) {
    fail(refusal(concat("it is damaged, or is not an ONNX ", kind)));
  } catch (const Error& error) {
    fail(error.code(), refusal(error.what()));
  }
}

}  // namespace

Graph read_onnx_model(OnnxSource& source, const LoadOptions& options) {
  for (const auto& [location, bytes] : options.external)
    source.external.try_emplace(location, OnnxSource::External{{bytes, {}}});
  return read_proto(source, "model", [&](Message message, TensorReader& tensors) {
    return read_model(message, tensors, options);
  });
}

Graph read_onnx_model(const std::string& path, const LoadOptions& options) {
  OnnxSource source{path, path, read_file(path)};
  return read_onnx_model(source, options);
}

Graph read_onnx_model(std::span<const std::byte> bytes, const LoadOptions& options) {
  OnnxSource source{name_in_memory, "", {bytes, {}}};
  return read_onnx_model(source, options);
}

Tensor read_onnx_tensor(const std::string& path) {
  OnnxSource source{path, path, read_file(path)};
  return read_proto(source, "tensor", read_tensor);
}

Tensor read_onnx_tensor(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  OnnxSource source{name_in_memory, "", {*copy, copy}};
  return read_proto(source, "tensor", read_tensor);
}

}  // namespace tilefold
