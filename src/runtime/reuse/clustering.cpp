// Clustering over a whole program: each convolution on its own, within a shared limit on memory.
#include <algorithm>
#include <map>

#include "ops/conv_layer.hpp"
#include "reuse/cluster/cluster_layer.hpp"
#include "runtime/program.hpp"

namespace tilefold {
namespace {

/// One for each step; null for those that are not clustered.
using StepPlans = std::vector<std::unique_ptr<const ClusterPlan>>;

/// Of each root, through any view, and counting the caller.
std::vector<int> count_readers(const Program& program) {
  const Graph& graph = program.graph;
  std::vector<int> readers(graph.values.size());
  for (const Step& step : program.steps) {
    for (const ValueId id : graph.nodes[step.node].inputs) {
      if (id != no_value) ++readers[graph.values[id].root];
    }
  }
  for (const Port& output : graph.outputs) ++readers[graph.values[output.value].root];
  return readers;
}

class Clustering final : public ReuseState {
 public:
  Clustering(const Program& program, const StepPlans& plans) : program_(program) {
    const Graph& graph = program.graph;
    const std::vector<int> readers = count_readers(program);
    std::map<ValueId, ClusterLayer*> writers;
    for (std::size_t step = 0; step < plans.size(); ++step) {
      layers_.push_back(plans[step] ? std::make_unique<ClusterLayer>(*plans[step]) : nullptr);
      if (!plans[step]) continue;
      const Node& node = graph.nodes[program.steps[step].node];
      if (ClusterLayer* source = writers[node.inputs[0]]) {
        layers_.back()->read_from(*source, readers[graph.values[node.inputs[0]].root] == 1);
      }
      writers[node.outputs[0]] = layers_.back().get();
    }
  }

  void run(std::size_t step, const RunContext& context) override {
    const Step& exact = program_.steps[step];
    layers_[step] ? layers_[step]->run(exact.info.layer->bind(context), context.workers)
                  : exact.kernel(context);
  }

  void reset() override {
    for (const auto& layer : layers_) {
      if (layer) layer->reset();
    }
  }

  [[nodiscard]] LayerReuse statistics(std::size_t step) const override {
    return layers_[step] ? layers_[step]->statistics() : LayerReuse{};
  }

 private:
  const Program& program_;
  std::vector<std::unique_ptr<ClusterLayer>> layers_;
};

struct ClusteringPlan final : ReusePlan {
  [[nodiscard]] std::unique_ptr<ReuseState> new_state(const Program& program) const override {
    return std::make_unique<Clustering>(program, steps);
  }

  StepPlans steps;
};

}  // namespace

std::shared_ptr<const ReusePlan> plan_clustering(Program& program, const StepTolerances& tolerances) {
  const ReuseOptions& options = program.options.reuse;
  auto plan = std::make_shared<ClusteringPlan>();
  plan->steps.resize(program.steps.size());
  std::size_t bytes_left = options.memory_limit;
  auto layers_left =
      static_cast<std::size_t>(std::ranges::count_if(tolerances, &std::optional<float>::has_value));
  for (std::size_t index = 0; index < program.steps.size(); ++index) {
    const std::optional<float>& tolerance = tolerances[index];
    if (!tolerance) continue;
    const Step& step = program.steps[index];
    const ConvLayer& layer = *step.info.layer;
    const bool has_residual = program.graph.nodes[step.node].fusion.residual_input.has_value();
    // A store takes what it is offered, so each layer is offered an equal share.
    auto& clustered = plan->steps[index] =
        ClusterPlan::create(*program.backend.kernels, layer.problem, *layer.convolution, layer.weights,
                            has_residual, options, *tolerance, bytes_left / layers_left--);
    if (!clustered) continue;
    bytes_left -= clustered->bytes;
    program.scratch_bytes = std::max(program.scratch_bytes, clustered->workspace_bytes());
  }
  return plan;
}

}  // namespace tilefold
