#include "runtime/state/planning.hpp"

#include <algorithm>
#include <utility>

#include "graph/nesting.hpp"
#include "ops/engines/convert.hpp"
#include "ops/int8_activations.hpp"
#include "ops/internal.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/decomposition.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

/// Whether products round their operands to 8 bits or fewer. A float16 cache then adds no error that matters.
bool rounds_to_bytes(const Graph& model, const Options& options) {
  if (options.weights > WeightFormat::float16) return true;
  return std::ranges::any_of(model.nodes, [&](const Node& node) {
    if (node.op != "MatMulNBits" && node.op != "LowBitMatMul") return false;
    return takes_int8(options.activations,
                      AttributeReader{node.attributes}.take("accuracy_level", 0) == int8_accuracy_level);
  });
}

CacheFormat cache_format(const Graph& model, Environment& environment) {
  const Options& options = environment.options();
  const bool is_half = std::ranges::all_of(model.inputs, [](const Port& input) {
    return input.role != PortRole::cache || input.type == DataType::float16;
  });
  const bool takes_halves = options.cache == CachePrecision::automatic
                                ? is_half || rounds_to_bytes(model, options)
                                : options.cache == CachePrecision::float16;
  CacheFormat format(*environment.for_layers->backend().kernels,
                     takes_halves ? DataType::float16 : DataType::float32);
  format.context = context_of(options);
  return format;
}

bool is_cache_length(const Graph& graph, const Links& links, ValueId id) {
  constexpr int most_steps = 6;  // exporters pick the axis, and cast or reshape it
  for (int step = 0; step < most_steps && id != no_value && links.producer[id] != Links::no_node; ++step) {
    const Node& node = graph.nodes[links.producer[id]];
    id = node.input(0);
    if (node.op != "Shape") continue;
    const auto input = std::ranges::find(graph.inputs, id, &Port::value);
    return input != graph.inputs.end() && input->role == PortRole::cache;
  }
  return false;
}

/// Turns each Range that starts at a cache's length into (range - past) + position. The first term is folded,
/// and is the same for every length.
void count_from_position(Graph& graph, Index past, ValueId position) {
  const Links links(graph);
  const ValueId length = add_constant(graph, "past", scalar_of(DataType::int64, static_cast<double>(past)));
  for (std::size_t index = 0, count = graph.nodes.size(); index < count; ++index) {
    Node& node = graph.nodes[index];
    if (node.op != "Range" || node.outputs.size() != 1 || !is_cache_length(graph, links, node.input(0)))
      continue;
    const ValueId range = graph.add_value(node.name);
    const ValueId result = std::exchange(node.outputs[0], range);
    const auto add = [&](const char* op, ValueId a, ValueId b) {
      graph.nodes.push_back(make_node(graph.values[range].name, op, {a, b}, graph.add_value(op)));
      return graph.nodes.back().outputs[0];
    };
    const ValueId offsets = add("Sub", range, add("CastLike", length, range));
    add("Add", offsets, add("CastLike", position, range));
    graph.nodes.back().outputs[0] = result;
  }
  sort_nodes(graph);
}

/// The graph for one length of the caches, or nothing if attention cannot update them in place. With
/// `counts_positions` the masks are not constant, so their windows must come from another probe.
std::optional<Graph> probe(const Graph& model, InputShapes shapes, Index past, bool counts_positions,
                           Environment& environment) {
  Graph graph = model;
  set_positions(graph, past, shapes);
  const ValueId position = graph.add_value("position");
  graph.values[position].set_shape(DataType::int64, {});
  if (counts_positions) count_from_position(graph, past, position);
  // As a constant, the mask is folded into those of the layers.
  if (const Port& mask = graph.inputs.back(); mask.role == PortRole::mask) {
    const Shape shape = shapes.back().value_or(Shape{});
    check_shape(mask, shape);
    graph.values[mask.value].set_constant(ones(mask.type, shape));
    graph.inputs.pop_back();
    shapes.pop_back();
  }
  graph = with_shapes(std::move(graph), shapes, environment);
  simplify(graph);
  fuse_attention(graph);
  if (!cache_attention(graph, {cache_format(model, environment), past, position, !counts_positions}))
    return {};
  return graph;
}

std::vector<CachedAttentionParameters*> cached_layers(Graph& graph) {
  std::vector<CachedAttentionParameters*> layers;
  for (Node& node : graph.nodes) {
    if (node.internal && node.op == "CachedAttention")
      layers.push_back(std::any_cast<CachedAttentionParameters>(&node.parameters));
  }
  return layers;
}

/// A short probe shows only so much of a window. False if that is not the start of the given one.
bool widen_windows(Graph& graph, const std::vector<Index>& windows) {
  const auto widen = [](CachedAttentionParameters* layer, Index window) {
    const Index shown = std::min(layer->keys[2] + 1, layer->format.context);
    const Index seen = std::exchange(layer->window, window);
    return seen == 0 || std::min(seen, shown) == std::min(window, shown);
  };
  return std::ranges::equal(cached_layers(graph), windows, widen);
}

bool are_alike(const Value& a, const Value& b) {
  if (a.type != b.type || a.shape != b.shape || a.constant.has_value() != b.constant.has_value())
    return false;
  if (!a.constant || a.weight_id != 0) return a.weight_id == b.weight_id;
  return std::ranges::equal(a.constant->bytes(), b.constant->bytes());
}

/// Whether two probes compute the same, but for their windows.
bool are_alike(Graph& a, Graph& b) {
  const auto values_alike = [&](ValueId x, ValueId y) {
    return x == no_value || y == no_value ? x == y : are_alike(a.values[x], b.values[y]);
  };
  const auto nodes_alike = [&](const Node& x, const Node& y) {
    return x.name == y.name && x.op == y.op && std::ranges::equal(x.inputs, y.inputs, values_alike);
  };
  const auto scales_alike = [](const auto* x, const auto* y) {
    return x->scale == y->scale && x->softcap == y->softcap;
  };
  return std::ranges::equal(a.nodes, b.nodes, nodes_alike) &&
         std::ranges::equal(a.outputs, b.outputs, values_alike, &Port::value, &Port::value) &&
         std::ranges::equal(cached_layers(a), cached_layers(b), scales_alike);
}

/// The shapes for a run of so many positions, as far as the model leaves them free.
InputShapes with_new_positions(const Graph& model, InputShapes shapes, Index count) {
  const Index planned = new_positions(shapes[0].value_or(Shape{}));
  for (std::size_t index = 0; const Port& input : callers_ports(model.inputs)) {
    std::optional<Shape>& shape = shapes[index++];
    if (shape && new_positions(*shape) == planned && (!input.shape || (*input.shape)[1] == -1))
      (*shape)[1] = count;
  }
  return shapes;
}

}  // namespace

Index context_of(const Options& options) {
  constexpr Index usual = 2048;
  constexpr Index most = 1 << 24;
  require(options.context >= 0 && options.context <= most, ErrorCode::invalid_argument,
          "the context must be from 0 to ", most, " positions, not ", options.context);
  return options.context > 0 ? options.context : usual;
}

Tensor ones(DataType type, const Shape& shape) {
  const Index count = checked_product(shape);
  const auto buffer = std::make_shared<const Buffer>(static_cast<std::size_t>(count) * size_of(type));
  constexpr std::byte one{1};
  convert(DataType::uint8, &one, 0, type, buffer->data(), 1, count);
  return {type, shape, {buffer->data(), buffer->size()}, buffer};
}

void set_positions(const Graph& model, Index past, InputShapes& shapes) {
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const Port& input = model.inputs[index];
    std::optional<Shape>& shape = shapes[index];
    if (input.role == PortRole::cache && shape) (*shape)[input.axis] = past;
    if (input.role != PortRole::mask) continue;
    const Shape first = shapes[0].value_or(Shape{});
    shape = first.size() > 1 ? std::optional(Shape{first[0], past + first[1]}) : std::nullopt;
  }
}

InPlaceCaches examine_caches(const Graph& model, const InputShapes& shapes, Environment& environment) {
  const Options& options = environment.options();
  if (std::ranges::count(model.inputs, PortRole::cache, &Port::role) == 0) return {};
  const Index context = context_of(options);
  if (!options.optimize || options.reuse.mode != ReuseMode::off || !shapes[0] ||
      new_positions(*shapes[0]) < 1)
    return {};
  try {
    // Two positions show whether a mask is causal. One is probed too, as it simplifies a graph differently.
    const InputShapes two = with_new_positions(model, shapes, 2);
    const Index past = std::max<Index>(context - new_positions(two[0].value_or(Shape{})), 1);
    std::optional<Graph> longest = probe(model, two, past, false, environment);
    if (!longest) return {};
    InPlaceCaches caches;
    for (const CachedAttentionParameters* layer : cached_layers(*longest))
      caches.windows.push_back(layer->window);
    const auto shortest = [&](const InputShapes& given) {
      return with_caches_in_place(model, given, caches, environment);
    };
    const InputShapes one = with_new_positions(model, shapes, 1);
    shortest(one);
    if (Graph graph = shortest(two); are_alike(graph, *longest)) return caches;

    caches.counts_positions = true;
    shortest(one);
    longest = probe(model, two, past, true, environment);
    if (Graph graph = shortest(two); longest && are_alike(graph, *longest)) return caches;
    return {};
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    return {};  // an ordinary plan reports the fault, if the lengths that it is run with have it
  }
}

Graph with_caches_in_place(const Graph& model, const InputShapes& shapes, const InPlaceCaches& caches,
                           Environment& environment) {
  std::optional<Graph> graph = probe(model, shapes, 1, caches.counts_positions, environment);
  if (!graph || !widen_windows(*graph, caches.windows)) {
    fail(ErrorCode::unsupported,
         "its caches lie in place, but its attention takes another form for inputs of ",
         shapes[0].value_or(Shape{}));
  }
  return std::move(*graph);
}

}  // namespace tilefold
