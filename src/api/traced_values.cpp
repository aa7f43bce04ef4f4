#include "api/traced_values.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace tilefold {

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
    if (is_new || is_original)
      values[place->second] = {program.layers[layer].position, name, std::move(tensor)};
  };
  try {
    execution.trace(inputs, extras, see);
  } catch (...) {
    if (execution.reuse() != nullptr) execution.reuse()->reset();
    throw;
  }
  std::ranges::sort(values, {}, [](const TracedValue& value) { return std::tie(value.layer, value.name); });
  return values;
}

}  // namespace tilefold
