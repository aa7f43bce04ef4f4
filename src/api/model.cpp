#include <algorithm>
#include <utility>

#include <tilefold/model.hpp>

#include "api/guarded.hpp"
#include "api/plan_impl.hpp"
#include "onnx/reader.hpp"
#include "passes/attribute_reader.hpp"
#include "runtime/channels_last.hpp"

namespace tilefold {
namespace {

/// Gives the shapes that the graph has worked out, and the declared ones elsewhere.
std::vector<ValueInfo> value_infos(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<ValueInfo> infos;
  for (const Port& port : ports) {
    if (port.value != no_value && graph.values[port.value].has_shape) {
      const Value& value = graph.values[port.value];
      infos.push_back({port.name, value.type, value.shape});
    } else {
      infos.push_back({port.name, port.type, port.shape.value_or(Shape{}), port.shape.has_value()});
    }
  }
  return infos;
}

LayerInfo layer_info(const Graph& graph, const Layer& layer) {
  const Node& node = graph.nodes[layer.node];
  const Value& output = graph.values[std::ranges::min(node.outputs)];
  return {node.name,
          node.label,
          node.deferred ? "dynamic" : layer.info.algorithm,
          output.has_shape ? output.shape : Shape{-1},
          layer.info.flops,
          layer.info.conv};
}

/// Loading has decomposed the operators that hide a DynamicQuantizeLinear.
std::size_t count_dynamic_quantizations(const Graph& graph) {
  std::size_t count = 0;
  for (const Node& node : graph.nodes) {
    const bool allows_int8 =
        node.op == "MatMulNBits" && AttributeReader{node.attributes}.take("accuracy_level", 0) == 4;
    if (allows_int8 || node.op == "DynamicQuantizeLinear") ++count;
    for (const Body& body : bodies_of(node)) count += count_dynamic_quantizations(*body.graph);
  }
  return count;
}

template <class Source>
Graph read_graph(const Source& source, const LoadOptions& options) {
  Graph graph = read_onnx_model(source, options);
  expose_channels_last(graph, options.channels_last);
  return graph;
}

}  // namespace

struct Model::Impl {
  template <class Source>
  static Model load(const std::string& name, const Source& source, const LoadOptions& options) {
    const auto account = std::make_shared<MemoryAccount>(options.limits.memory);
    const ChargeTo charge(account);
    return Model(std::make_shared<const Impl>(name, read_graph(source, options), options.limits));
  }

  Impl(const std::string& name, Graph graph, const Limits& limits) : model(name, std::move(graph), limits) {}

  LoadedModel model;
  std::vector<ValueInfo> inputs = value_infos(model.graph, model.graph.inputs);
  std::vector<ValueInfo> outputs = value_infos(model.graph, model.graph.outputs);
  std::vector<ValueInfo> overridable = value_infos(model.graph, model.overridable);
};

Plan::Impl::Impl(Program compiled)
    : program(std::move(compiled)),
      inputs(value_infos(program.graph, program.graph.inputs)),
      outputs(value_infos(program.graph, program.graph.outputs)) {
  memory.arena = program.arena.size;
  memory.workspace = static_cast<std::size_t>(
      round_up(static_cast<Index>(program.scratch_bytes), cache_line) * program.options.threads);
  memory.complete = !program.reuse && std::ranges::none_of(program.graph.nodes, &Node::deferred);
  for (const Value& value : program.graph.values) {
    if (value.constant) memory.original_weights += value.constant->bytes().size();
  }
  for (const Layer& layer : program.layers) {
    layers.push_back(layer_info(program.graph, layer));
    memory.packed_weights += layer.info.packed_bytes;
  }
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Result<Model> Model::load(const std::string& path, const LoadOptions& options) {
  return guarded([&] { return Impl::load(path, path, options); });
}

Result<Model> Model::load_from_memory(std::span<const std::byte> bytes, const LoadOptions& options) {
  return guarded([&] { return Impl::load(name_in_memory, bytes, options); });
}

const std::vector<ValueInfo>& Model::inputs() const { return impl_->inputs; }
const std::vector<ValueInfo>& Model::outputs() const { return impl_->outputs; }
const std::vector<ValueInfo>& Model::overridable() const { return impl_->overridable; }
std::size_t Model::dynamic_quantizations() const { return count_dynamic_quantizations(impl_->model.graph); }
const std::vector<std::string>& Model::unsupported() const { return impl_->model.unsupported; }
const std::set<std::string>& Model::operators() const { return impl_->model.operators; }
std::size_t Model::memory_in_use() const { return impl_->model.account->used(); }

Result<Plan> Model::plan(const Options& options) const {
  const ChargeTo charge(impl_->model.account);
  Result<Plan> plan = guarded(
      [&] { return Plan(std::make_shared<const Plan::Impl>(compile({impl_, &impl_->model}, options))); });
  if (!plan) impl_->model.packed_weights.drop_unused();  // to leave room for a smaller plan
  return plan;
}

Plan::Plan(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

const std::vector<ValueInfo>& Plan::inputs() const { return impl_->inputs; }
const std::vector<ValueInfo>& Plan::outputs() const { return impl_->outputs; }
const std::vector<LayerInfo>& Plan::layers() const { return impl_->layers; }
MemoryInfo Plan::memory() const { return impl_->memory; }
std::string Plan::isa() const { return impl_->program.backend.kernels->isa; }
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
