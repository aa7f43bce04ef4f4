#include <algorithm>
#include <list>
#include <utility>

#include <tilefold/model.hpp>

#include "api/guarded.hpp"
#include "onnx/reader.hpp"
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

LayerInfo layer_info(const Graph& graph, const Step& step) {
  const Node& node = graph.nodes[step.node];
  const Value& output = graph.values[std::ranges::min(node.outputs)];
  return {node.name,
          node.label,
          node.deferred ? "dynamic" : step.info.algorithm,
          output.has_shape ? output.shape : Shape{-1},
          step.info.flops,
          step.info.conv};
}

}  // namespace

struct Model::Impl {
  Impl(const std::string& path, const ExternalData& external)
      : model(path, read_onnx_model(path, external)) {}

  LoadedModel model;
  std::vector<ValueInfo> inputs = value_infos(model.graph, model.graph.inputs);
  std::vector<ValueInfo> outputs = value_infos(model.graph, model.graph.outputs);
};

struct Plan::Impl {
  explicit Impl(Program compiled) : program(std::move(compiled)) {
    memory.arena = program.arena.size;
    memory.workspace = program.scratch_bytes * static_cast<std::size_t>(program.options.threads);
    for (const Step& step : program.steps) {
      layers.push_back(layer_info(program.graph, step));
      memory.packed_weights += step.info.packed_bytes;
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
      entries.emplace_front(std::move(plan), std::move(spare));
      if (entries.size() > most_plans) entries.pop_back();
    }
    return entries.front();
  }

  /// Each plan has reuse state of its own, and together they would pass its limit. The older must outlast the
  /// run, as its outputs may be the inputs.
  void drop_older_reuse() {
    while (entries.size() > 1 && entries.front().plan->program.reuse) entries.pop_back();
  }

  std::list<Entry> entries;
};

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Result<Model> Model::load(const std::string& path, const ExternalData& external) {
  return guarded([&] { return Model(std::make_shared<const Impl>(path, external)); });
}

const std::vector<ValueInfo>& Model::inputs() const { return impl_->inputs; }
const std::vector<ValueInfo>& Model::outputs() const { return impl_->outputs; }
const std::vector<std::string>& Model::unsupported() const { return impl_->model.unsupported; }

Result<Plan> Model::plan(const Options& options) const {
  return guarded(
      [&] { return Plan(std::make_shared<const Plan::Impl>(compile({impl_, &impl_->model}, options))); });
}

Plan::Plan(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Result<Session> Plan::session() const {
  return guarded([&] {
    auto session = std::make_unique<Session::Impl>();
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
  return guarded([&] {
    const std::span<const Tensor> outputs = impl_->entry_for(inputs).execution.run(inputs);
    impl_->drop_older_reuse();
    return outputs;
  });
}

Result<std::vector<double>> Session::profile(std::span<const Tensor> inputs) {
  return guarded([&] {
    Impl::Entry& entry = impl_->entry_for(inputs);
    std::vector<double> milliseconds(entry.plan->layers.size());
    entry.execution.run(inputs, milliseconds);
    impl_->drop_older_reuse();
    return milliseconds;
  });
}

void Session::reset_reuse() {
  if (ReuseState* reuse = impl_->entries.front().execution.reuse()) reuse->reset();
}

Result<std::vector<LayerReuse>> Session::reuse_statistics() const {
  return guarded([&] {
    const Impl::Entry& entry = impl_->entries.front();
    const ReuseState* reuse = entry.execution.reuse();
    std::vector<LayerReuse> layers(entry.plan->layers.size());
    for (std::size_t step = 0; reuse != nullptr && step < layers.size(); ++step)
      layers[step] = reuse->statistics(step);
    return layers;
  });
}

Plan Session::plan() const { return Plan(impl_->entries.front().plan); }

Result<Tensor> load_onnx_tensor(const std::string& path) {
  return guarded([&] { return read_onnx_tensor(path); });
}

}  // namespace tilefold
