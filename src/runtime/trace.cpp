// A run that shows what every layer writes, for finding the one at fault.
#include "runtime/trace.hpp"

#include <algorithm>
#include <map>

#include "core/denormals.hpp"
#include "graph/containers.hpp"
#include "ops/engines/strided_copy.hpp"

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
  std::span<const Address> operands = addresses_;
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
      const std::size_t count = node.inputs.size() + node.outputs.size();
      run_step({.layers = {layer, layer + 1}}, operands.first(count), extras);
      operands = operands.subspan(count);
      for (const ValueId id : outputs) show(layer, id);
    }
  }
}

std::vector<TracedValue> traced_values(const Program& program, Execution& execution,
                                       std::span<const Tensor> inputs, const RunExtras& extras) {
  std::vector<std::string> names;
  std::map<std::string, int> repeats;
  for (const Value& value : program.model->graph.values) {
    const int repeat = ++repeats[value.name];
    names.push_back(repeat == 1 ? value.name : concat(value.name, "#", repeat));
  }

  // A value that planning added, such as a float32 twin or a draft in another layout, has the name of the one
  // that it stands for. It counts only if that one is never written.
  std::vector<TracedValue> values;
  std::map<std::string, std::size_t> places;
  const auto see = [&](std::size_t layer, ValueId id, Tensor tensor) {
    const bool is_original = id < names.size();
    if (!is_original && program.node_of(layer).label == "Copy") return;
    const std::string& name = is_original ? names[id] : program.graph.values[id].name;
    const auto [place, is_new] = places.try_emplace(name, values.size());
    if (is_new) values.emplace_back();
    if (is_new || is_original) values[place->second] = {layer, name, std::move(tensor)};
  };
  try {
    execution.trace(inputs, extras, see);
  } catch (...) {
    if (execution.reuse() != nullptr) execution.reuse()->reset();
    throw;
  }
  std::ranges::stable_sort(values, {}, &TracedValue::layer);
  return values;
}

}  // namespace tilefold
