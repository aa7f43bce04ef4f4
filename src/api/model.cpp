#include <algorithm>
#include <atomic>
#include <list>
#include <utility>

#include <tilefold/model.hpp>

#include "api/guarded.hpp"
#include "onnx/reader.hpp"
#include "runtime/channels_last.hpp"
#include "runtime/execution.hpp"

namespace tilefold {
namespace {

/// Gives the shapes that the graph has worked out, and the declared ones elsewhere.
std::vector<ValueInfo> value_infos(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<ValueInfo> infos;
  for (const Port& port : ports) {
    if (const Value& value = graph.values[port.value]; value.has_shape) {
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
};

struct Plan::Impl {
  explicit Impl(Program compiled) : program(std::move(compiled)) {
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

  Program program;
  std::vector<ValueInfo> inputs = value_infos(program.graph, program.graph.inputs);
  std::vector<ValueInfo> outputs = value_infos(program.graph, program.graph.outputs);
  std::vector<LayerInfo> layers;
  MemoryInfo memory;
};

struct Session::Impl {
  struct Entry {
    explicit Entry(std::shared_ptr<const Plan::Impl> made, Buffer spare = {})
        : plan(std::move(made)), execution(plan->program, nullptr, std::move(spare)) {}

    std::shared_ptr<const Plan::Impl> plan;
    Execution execution;
  };

  /// Brings the plan for these inputs to the front, and makes it if it is new.
  Entry& entry_for(std::span<const Tensor> inputs) {
    const Program& latest = entries.front().plan->program;
    check_inputs(latest.model->graph, inputs);
    const auto found =
        std::ranges::find_if(entries, [&](const Entry& entry) { return entry.plan->program.suits(inputs); });
    if (found != entries.end()) {
      entries.splice(entries.begin(), entries, found);
    } else {
      auto plan = std::make_shared<const Plan::Impl>(recompile(latest, inputs));
      // The oldest plan hands its memory on. The latest cannot, as its outputs may be these inputs.
      Buffer spare;
      if (entries.size() == most_plans && most_plans > 1) {
        spare = entries.back().execution.take_arena();
        entries.pop_back();
      }
      try {
        entries.emplace_front(plan, std::move(spare));
      } catch (const Error&) {
        // Older plans are kept only while there is memory for them.
        if (entries.size() == 1) throw;
        entries.erase(std::next(entries.begin()), entries.end());
        entries.emplace_front(plan);
      }
      if (entries.size() > most_plans) entries.pop_back();
    }
    return entries.front();
  }

  /// Each plan has reuse state of its own, and together they would pass its limit. The older must outlast the
  /// run, as its outputs may be the inputs.
  void drop_older_reuse() {
    while (entries.size() > 1 && entries.front().plan->program.reuse) entries.pop_back();
  }

  /// `timed` is given to profile the run.
  std::span<const Tensor> run(std::span<const Tensor> inputs, RunExtras extras = {},
                              std::vector<double>* timed = nullptr) {
    const ChargeTo charge(account);
    require(!cancelled, entries.front().plan->program.name, ": the run was cancelled");
    Entry& entry = entry_for(inputs);
    if (timed != nullptr) extras.milliseconds = *timed = std::vector<double>(entry.plan->layers.size());
    extras.cancelled = &cancelled;
    const std::span<const Tensor> outputs = entry.execution.run(inputs, extras);
    drop_older_reuse();
    return outputs;
  }

  std::shared_ptr<MemoryAccount> account;
  std::list<Entry> entries;
  std::atomic<bool> cancelled = false;
};

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Result<Model> Model::load(const std::string& path, const LoadOptions& options) {
  return guarded([&] { return Impl::load(path, path, options); });
}

Result<Model> Model::load_from_memory(std::span<const std::byte> bytes, const LoadOptions& options) {
  return guarded([&] { return Impl::load(name_in_memory, bytes, options); });
}

const std::vector<ValueInfo>& Model::inputs() const { return impl_->inputs; }
const std::vector<ValueInfo>& Model::outputs() const { return impl_->outputs; }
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

Result<Session> Plan::session() const {
  return guarded([&] {
    auto session = std::make_unique<Session::Impl>();
    session->account = impl_->program.model->account;
    const ChargeTo charge(session->account);
    session->entries.emplace_front(impl_);
    return Session(std::move(session));
  });
}

const std::vector<ValueInfo>& Plan::inputs() const { return impl_->inputs; }
const std::vector<ValueInfo>& Plan::outputs() const { return impl_->outputs; }
const std::vector<LayerInfo>& Plan::layers() const { return impl_->layers; }
MemoryInfo Plan::memory() const { return impl_->memory; }
std::string Plan::isa() const { return impl_->program.backend.kernels->isa; }
int Plan::threads() const { return impl_->program.options.threads; }

Result<> Plan::save_tuning(const std::string& path) const {
  return guarded([&] { write_tuning_file(path, impl_->program.choices); });
}

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<std::span<const Tensor>> Session::run(std::span<const Tensor> inputs) {
  return guarded([&] { return impl_->run(inputs); });
}

Result<std::span<const Tensor>> Session::run(std::span<const Tensor> inputs,
                                             std::span<const std::span<std::byte>> outputs) {
  return guarded([&] {
    const Graph& graph = impl_->entries.front().plan->program.graph;
    check_outputs(graph, inputs.first(std::min(inputs.size(), graph.inputs.size())), outputs);
    return impl_->run(inputs, {.outputs = outputs});
  });
}

void Session::cancel() { impl_->cancelled = true; }
void Session::resume() { impl_->cancelled = false; }
bool Session::cancelled() const { return impl_->cancelled; }

Result<std::vector<double>> Session::profile(std::span<const Tensor> inputs) {
  return guarded([&] {
    std::vector<double> milliseconds;
    impl_->run(inputs, {}, &milliseconds);
    return milliseconds;
  });
}

void Session::reset_reuse() {
  for (const Impl::Entry& entry : impl_->entries) {
    if (ReuseState* reuse = entry.execution.reuse()) reuse->reset();
  }
}

Result<std::vector<LayerReuse>> Session::reuse_statistics() const {
  return guarded([&] {
    const Impl::Entry& entry = impl_->entries.front();
    const ReuseState* reuse = entry.execution.reuse();
    std::vector<LayerReuse> layers(entry.plan->layers.size());
    for (std::size_t layer = 0; reuse != nullptr && layer < layers.size(); ++layer)
      layers[layer] = reuse->statistics(layer);
    return layers;
  });
}

Plan Session::plan() const { return Plan(impl_->entries.front().plan); }

Result<Tensor> load_onnx_tensor(const std::string& path) {
  return guarded([&] { return read_onnx_tensor(path); });
}

Result<Tensor> load_onnx_tensor_from_memory(std::span<const std::byte> bytes) {
  return guarded([&] { return read_onnx_tensor(bytes); });
}

}  // namespace tilefold
