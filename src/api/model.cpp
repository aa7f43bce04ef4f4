#include <algorithm>
#include <utility>

#include <tilefold/model.hpp>

#include "api/guarded.hpp"
#include "api/metadata.hpp"
#include "api/plan_impl.hpp"
#include "core/build.hpp"
#include "onnx/reader.hpp"
#include "ops/int8_activations.hpp"
#include "passes/attribute_reader.hpp"
#include "runtime/channels_last.hpp"
#include "runtime/packed/pack.hpp"
#include "runtime/quantized_inputs.hpp"
#include "runtime/state/binding.hpp"
#include "runtime/state/session_state.hpp"

namespace tilefold {
namespace {

/// Gives the shapes that the graph has worked out, and the declared ones elsewhere.
std::vector<ValueInfo> value_infos(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<ValueInfo> infos;
  for (const Port& port : callers_ports(ports)) {
    if (port.value != no_value && graph.values[port.value].has_shape) {
      const Value& value = graph.values[port.value];
      infos.push_back({port.name, value.type, value.shape});
    } else {
      infos.push_back({port.name, port.type, port.shape.value_or(Shape{}), port.shape.has_value()});
    }
    // An output's declaration may be wrong.
    ValueInfo& info = infos.back();
    info.quantization = port.quantization;
    info.axis_names = port.axis_names.size() == info.shape.size()
                          ? port.axis_names
                          : std::vector<std::string>(info.shape.size());
  }
  return infos;
}

/// Gives each output that a ZipMap makes that node's labels.
void add_classes(const Graph& graph, std::vector<ValueInfo>& outputs) {
  const Links links(graph);
  const auto producer = [&](ValueId value) {
    return value == no_value || links.producer[value] == Links::no_node ? nullptr
                                                                        : &graph.nodes[links.producer[value]];
  };
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Node* node = producer(graph.outputs[index].value);
    while (node != nullptr && node->op == "Identity") node = producer(node->input(0));
    if (node != nullptr && node->op == "ZipMap")
      outputs[index].classes =
          AttributeReader{node->attributes}.take<std::vector<std::int64_t>>("classlabels_int64s", {});
  }
}

/// Adds the program's layers and weights, and those of its bodies. `place` says where its layers lie.
void list_layers(const Program& program, const LayerInfo& place, std::vector<LayerInfo>& layers,
                 MemoryInfo& memory) {
  for (const Layer& layer : program.layers) {
    const Node& node = program.graph.nodes[layer.node];
    const Value& output = program.graph.values[std::ranges::min(node.outputs)];
    layers.push_back({node.name, node.label, layer.is_planned ? layer.info.algorithm : "dynamic",
                      output.has_shape ? output.shape : Shape{-1}, layer.info.flops, layer.info.conv,
                      place.depth, place.body, place.repeats});
    memory.packed_weights += layer.info.packed_bytes;
    memory.complete = memory.complete && layer.is_planned;
    for (const PlannedBody& planned : layer.bodies) {
      LayerInfo inside;
      inside.depth = place.depth + 1;
      inside.body = planned.body.name;
      inside.repeats = place.repeats || node.op != "If";
      list_layers(*planned.program, inside, layers, memory);
    }
  }
  for (const Value& value : program.graph.values) {
    if (value.constant) memory.original_weights += value.constant->bytes().size();
  }
}

/// Loading has decomposed the operators that hide a DynamicQuantizeLinear.
std::size_t count_dynamic_quantizations(const Graph& graph) {
  std::size_t count = 0;
  for (const Node& node : graph.nodes) {
    const bool allows_int8 = node.op == "MatMulNBits" && AttributeReader{node.attributes}.take(
                                                             "accuracy_level", 0) == int8_accuracy_level;
    if (allows_int8 || node.op == "DynamicQuantizeLinear") ++count;
    for (const Body& body : bodies_of(node)) count += count_dynamic_quantizations(*body.graph);
  }
  return count;
}

Graph read_graph(OnnxSource& source, const LoadOptions& options) {
  Graph graph = read_onnx_model(source, options);
  if (has_integer_layers && options.quantized_inputs) expose_quantized_inputs(graph);
  expose_channels_last(graph, options.channels_last);
  require(
      has_state || (options.state.empty() && options.attention_mask.empty() && options.last_position.empty()),
      ErrorCode::unsupported, "this build has no state, as TILEFOLD_STATE is off");
  if constexpr (has_state) bind_state(graph, options);
  return graph;
}

}  // namespace

struct Model::Impl {
  static Model load(OnnxSource source, const LoadOptions& options) {
    const auto account = std::make_shared<MemoryAccount>(options.limits.memory);
    const ChargeTo charge(account);
    std::optional<PackedContents> packed;
    if constexpr (has_packing) {
      if (is_packed_file(source.file)) packed = read_packed_file(source);
      if (options.ignore_packing) packed.reset();
      if (packed) find_kernels(packed->packing, source.name);
    }
    auto impl = std::make_shared<Impl>(std::move(source), options);
    if (has_packing && packed) {
      for (const StoredForm& form : packed->forms)
        impl->model.packed_weights.adopt(form, impl->source.file.owner);
      impl->stored_forms = std::move(packed->forms);
      impl->packed_for = packed->packing.target;
      impl->model.packing = std::move(packed->packing);
    }
    return Model(std::move(impl));
  }

  Impl(OnnxSource opened, const LoadOptions& options)
      : source(std::move(opened)), model(source.name, read_graph(source, options), options.limits) {
    if constexpr (has_state) keep_last_positions(model.graph, options.last_position);
    outputs = value_infos(model.graph, model.graph.outputs);
    if (keeps("ZipMap") && model.operators.contains("ZipMap")) add_classes(model.graph, outputs);
  }

  OnnxSource source;
  LoadedModel model;
  ModelMetadata metadata = read_metadata(source.file.text());
  std::string packed_for;
  std::vector<StoredForm> stored_forms;  ///< those of a packed file
  std::vector<ValueInfo> inputs = value_infos(model.graph, model.graph.inputs);
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> overridable = value_infos(model.graph, model.overridable);
};

Plan::Impl::Impl(Program compiled)
    : program(std::move(compiled)),
      inputs(value_infos(program.graph, program.graph.inputs)),
      outputs(value_infos(program.graph, program.graph.outputs)) {
  memory.arena = program.session_bytes.arena;
  if constexpr (has_state) memory.arena += SessionState::bytes_for(program);
  memory.workspace = program.session_bytes.workspace;
  memory.complete = !program.reuse;
  list_layers(program, {}, layers, memory);
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Result<Model> Model::load(const std::string& path, const LoadOptions& options) {
  return guarded(ErrorCode::invalid_model,
                 [&] { return Impl::load({path, path, read_file(path)}, options); });
}

Result<Model> Model::load_from_memory(std::span<const std::byte> bytes, const LoadOptions& options) {
  return guarded(ErrorCode::invalid_model,
                 [&] { return Impl::load({name_in_memory, "", {bytes, {}}}, options); });
}

const std::vector<ValueInfo>& Model::inputs() const { return impl_->inputs; }
const std::vector<ValueInfo>& Model::outputs() const { return impl_->outputs; }
const std::vector<ValueInfo>& Model::overridable() const { return impl_->overridable; }
std::size_t Model::dynamic_quantizations() const { return count_dynamic_quantizations(impl_->model.graph); }
const std::vector<std::string>& Model::unsupported() const { return impl_->model.unsupported; }
const std::set<std::string>& Model::operators() const { return impl_->model.operators; }
std::size_t Model::memory_in_use() const { return impl_->model.account->used(); }
const ModelMetadata& Model::metadata() const { return impl_->metadata; }
const std::string& Model::packed_for() const { return impl_->packed_for; }

Result<Plan> Model::plan(const Options& options) const {
  const ChargeTo charge(impl_->model.account);
  Result<Plan> plan = guarded(ErrorCode::invalid_model, [&] {
    Program program = compile({impl_, &impl_->model}, options);
    // A plan that has packed weights of its own may have no use for the file's.
    if (has_packing && impl_->model.packed_weights.size() == impl_->stored_forms.size())
      map_in(impl_->stored_forms, program.options);
    return Plan(std::make_shared<const Plan::Impl>(std::move(program)));
  });
  if (!plan) impl_->model.packed_weights.drop_unused();  // to leave room for a smaller plan
  return plan;
}

Result<> Model::pack(const std::string& path, const Options& options) const {
  const ChargeTo charge(impl_->model.account);
  return guarded(ErrorCode::invalid_model, [&] {
    require(has_packing, ErrorCode::unsupported, "this build cannot pack, as TILEFOLD_PACKING is off");
    if constexpr (has_packing) pack_model({impl_, &impl_->model}, impl_->source, options, path);
  });
}

Plan::Plan(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

const std::vector<ValueInfo>& Plan::inputs() const { return impl_->inputs; }
const std::vector<ValueInfo>& Plan::outputs() const { return impl_->outputs; }
const std::vector<LayerInfo>& Plan::layers() const { return impl_->layers; }
MemoryInfo Plan::memory() const { return impl_->memory; }
std::string Plan::isa() const { return impl_->program.backend.kernels->isa; }
Precision Plan::precision() const { return impl_->program.precision; }
bool Plan::caches_in_place() const { return !impl_->program.caches.windows.empty(); }
int Plan::threads() const { return impl_->program.options.threads; }

Result<> Plan::save_tuning(const std::string& path) const {
  return guarded([&] { write_tuning_file(path, impl_->program.all_choices()); });
}

Result<Tensor> load_onnx_tensor(const std::string& path) {
  return guarded([&] { return read_onnx_tensor(path); });
}

Result<Tensor> load_onnx_tensor_from_memory(std::span<const std::byte> bytes) {
  return guarded([&] { return read_onnx_tensor(bytes); });
}

}  // namespace tilefold
