// A run that shows what every layer writes, for finding the one at fault.
#include <algorithm>
#include <map>

#include "core/build.hpp"
#include "core/denormals.hpp"
#include "graph/containers.hpp"
#include "ops/engines/strided_copy.hpp"
#include "runtime/execution.hpp"

namespace tilefold {

void Execution::trace(std::span<const Tensor> inputs, const RunExtras& extras,
                      FunctionRef<void(std::size_t layer, ValueId, Tensor)> see) {
  const Graph& graph = program_->graph;
  const auto show = [&](std::size_t layer, ValueId id) {
    const Value& value = graph.values[id];
    if (value.has_shape) {
      const KernelTable& kernels = *program_->backend.kernels;
      see(layer, id, gathered(value.type, roots_[value.root], value, kernels));
    } else if (!is_container(results_[id].type())) {
      see(layer, id, results_[id]);
    }
  };

  const FlushDenormals flush;
  for (std::size_t index = 0; index < inputs.size(); ++index) bind_input(index, inputs[index]);
  bind_outputs({});
  choose_steps(false);
  if (has_reuse && reuse_) reuse_->step_aside();
  for (const Step& step : program_->steps) {
    std::map<ValueId, Buffer> images;  // of which a depth-first group would hold only some rows
    for (Index layer = step.layers.begin; layer < step.layers.end; ++layer) {
      const Node& node = program_->node_of(layer);
      std::vector<ValueId> outputs = node.outputs;
      std::erase(outputs, no_value);
      for (const ValueId id : outputs) {
        const ValueId root = graph.values[id].root;
        if (std::ranges::count(step.roots, root) == 0)
          roots_[root] = images.try_emplace(root, graph.values[root].byte_size()).first->second.data();
      }
      run_step({.layers = {layer, layer + 1}}, extras);
      for (const ValueId id : outputs) show(layer, id);
    }
  }
}

}  // namespace tilefold
