#include "survey/traffic.hpp"

#include <set>

#include "core/build.hpp"
#include "onnx/reader.hpp"
#include "runtime/packed/file.hpp"
#include "runtime/program.hpp"

namespace tilefold::bench {
namespace {

DataType precision_of(const Program& program, const Layer& layer) {
  const std::string& algorithm = layer.info.algorithm;
  if (algorithm.starts_with("int8") || algorithm.ends_with("int8 activations")) return DataType::int8;
  const ValueId input = program.graph.nodes[layer.node].input(0);
  const bool in_halves = input != no_value && program.graph.values[input].type == DataType::float16;
  return in_halves ? DataType::float16 : DataType::float32;
}

LayerTraffic traffic_of(const Program& program, const Layer& layer) {
  LayerTraffic traffic{.precision = precision_of(program, layer)};
  if (!layer.is_planned) return traffic;
  const Node& node = program.graph.nodes[layer.node];
  std::set<ValueId> operands(node.inputs.begin(), node.inputs.end());
  operands.insert(node.outputs.begin(), node.outputs.end());
  operands.erase(no_value);
  for (const ValueId id : operands) {
    const Value& value = program.graph.values[id];
    // The graph keeps a float16 layer's weights in float32, and they are rounded as they are packed.
    const bool rounded =
        traffic.precision == DataType::float16 && value.constant && value.type == DataType::float32;
    if (value.has_shape) traffic.bytes += static_cast<double>(value.byte_size()) / (rounded ? 2 : 1);
  }
  return traffic;
}

}  // namespace

std::vector<LayerTraffic> layer_traffic(const std::string& path, const Options& options, std::size_t memory) {
  const auto account = std::make_shared<MemoryAccount>(memory);
  const ChargeTo charge(account);
  OnnxSource source{path, path, read_file(path)};
  std::optional<Packing> packing;
  if constexpr (has_packing) {
    if (is_packed_file(source.file)) packing = read_packed_file(source).packing;
  }
  const auto model = std::make_shared<LoadedModel>(path, read_onnx_model(source, {}));
  model->packing = packing;
  const Program program = compile(model, options);
  std::vector<LayerTraffic> traffic(program.listed_layers);
  for (const Layer& layer : program.layers) traffic.at(layer.position) = traffic_of(program, layer);
  return traffic;
}

}  // namespace tilefold::bench
