// Replaces the three ways in which exports extend a key-value cache with one operator that does so in place.
#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/custom_nodes.hpp"
#include "ops/engines/staging.hpp"
#include "ops/internal.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

/// Which keys each query sees, of the past's and the queries' own.
class Visibility {
 public:
  Visibility(Index past, Index queries)
      : past_(past), keys_(past + queries), hidden_(static_cast<std::size_t>(queries * keys_)) {}

  /// False unless the mask is a constant that only hides keys, alike for every head and batch entry.
  bool apply(const Value& mask, AttentionParameters::Mask use) {
    constexpr double hiding = -1e4;  // the mildest that exporters use, which still gives a weight of 0
    const Index columns = mask.rank() > 0 ? mask.shape.back() : 1;
    const Index rows = mask.rank() > 1 ? mask.shape[mask.rank() - 2] : 1;
    if (!mask.constant || columns != keys_ || mask.count() == 0) return false;
    const std::vector<double> numbers = elements_of<double>(*mask.constant);
    if (!std::equal(numbers.begin() + rows * columns, numbers.end(), numbers.begin())) return false;
    for (std::size_t index = 0; index < hidden_.size(); ++index) {
      const double number = numbers[index % static_cast<std::size_t>(rows * columns)];
      const bool is_flag = mask.type == DataType::boolean;
      if (is_flag ? (number != 0) == use.keep : number == 0) continue;
      if (!((is_flag ? use.fill : number) <= hiding)) return false;
      hidden_[index] = 1;
    }
    return true;
  }

  /// With the operator's own limits: the window, if each query sees that many keys up to its own, and no
  /// other.
  [[nodiscard]] std::optional<Index> causal_window(bool is_causal, Index own_window) const {
    const Index window = std::min<Index>(std::count(hidden_.end() - keys_, hidden_.end(), 0), own_window);
    for (Index index = 0; index < std::ssize(hidden_); ++index) {
      const Index age = past_ + index / keys_ - index % keys_;
      const bool is_seen = hidden_[index] == 0 && age < own_window && (age >= 0 || !is_causal);
      if (is_seen != (age >= 0 && age < window)) return {};
    }
    return window > 0 ? std::optional(window) : std::nullopt;
  }

 private:
  Index past_;
  Index keys_;
  std::vector<std::uint8_t> hidden_;
};

class AttentionCacher : Patterns {
 public:
  AttentionCacher(Graph& graph, const CachingRequest& request)
      : Patterns(graph), graph_(graph), request_(request), format_(request.format) {}

  bool run() {
    const ValueId store = graph_.add_value("key-value caches");
    const ValueId position = request_.position;
    std::vector<std::pair<Node*, Layer>> layers;
    for (Node& node : graph_.nodes) {
      Layer layer{{format_}, {node.input(0), node.input(1), node.input(2), store, position}};
      layer.inputs.resize(cached_input::count, no_value);
      if (!node.deferred && matches(node, layer)) layers.emplace_back(&node, std::move(layer));
    }
    const auto is_cache = [](const Port& port) { return port.role == PortRole::cache; };
    if (2 * std::ssize(layers) != std::ranges::count_if(graph_.inputs, is_cache)) return false;

    for (auto& [node, layer] : layers) {
      const Shape& keys = layer.keys;
      layer.offset = format_.tile_size;
      format_.tile_size += checked_product({keys[0], keys[1], format_.head_size(keys[3], layer.values[3])});
    }
    for (auto& [node, layer] : layers) {
      layer.format = format_;
      const CachedAttentionParameters& parameters = layer;
      make_internal(*node, "CachedAttention", layer.inputs, parameters);
      node->outputs.resize(1);
      node->traits.layout = Layout::strided;
      if (value(node->outputs[0]).rank() == 4) node->traits.output_order = heads_within_positions();
    }
    while (is_cache(graph_.inputs.back())) {
      graph_.inputs.pop_back();
      graph_.outputs.pop_back();
    }
    add_input(store, PortRole::store, format_.type,
              {ceil_div(format_.context, format_.tile), format_.tile_size});
    add_input(position, PortRole::position, DataType::int64, {});
    remove_dead_nodes(graph_);
    return is_closed();
  }

 private:
  struct Layer : CachedAttentionParameters {
    std::vector<ValueId> inputs;
  };

  void add_input(ValueId id, PortRole role, DataType type, const Shape& sizes) {
    graph_.values[id].set_shape(type, sizes);
    graph_.inputs.push_back({id, value(id).name, type, sizes});
    graph_.inputs.back().role = role;
  }

  /// Whether every value that is read still comes from somewhere, as no cache does.
  [[nodiscard]] bool is_closed() const {
    Links links(graph_);
    for (const Port& input : graph_.inputs) links.uses[input.value] = 0;
    for (ValueId id = 0; id < graph_.values.size(); ++id) {
      if (links.uses[id] > 0 && links.producer[id] == Links::no_node && !value(id).constant) return false;
    }
    return true;
  }

  /// A cache of 16-bit floats is converted on its way in and out.
  [[nodiscard]] ValueId uncast(ValueId id) const {
    const Node* cast = id != no_value ? producer(id, "Cast") : nullptr;
    return cast != nullptr && is_floating(value(cast->inputs[0]).type) ? cast->inputs[0] : id;
  }

  /// The shape of the positions that lead from a cache to its bound output; empty if these are not those two.
  [[nodiscard]] Shape growth(ValueId past, ValueId present) const {
    const auto input = std::ranges::find(graph_.inputs, uncast(past), &Port::value);
    if (input == graph_.inputs.end() || input->role != PortRole::cache || input->axis != 2 ||
        !is_floating(input->type) ||
        uncast(graph_.outputs.end()[input - graph_.inputs.end()].value) != present ||
        value(present).type != DataType::float32 || value(present).rank() != 4 || value(present).count() == 0)
      return {};
    Shape added = shape(present);
    added[2] -= request_.past;
    return added;
  }

  /// For an operator that extends the caches itself, which are its input `first` and the next.
  bool extends_caches(const Node& node, std::size_t first, Layer& layer) const {
    if (node.outputs.size() < 3) return false;
    layer.keys = growth(node.input(first), node.outputs[1]);
    layer.values = growth(node.input(first + 1), node.outputs[2]);
    return has_heads(node, layer);
  }

  /// For one that reads the caches after a Concat has extended them.
  bool reads_extended_caches(const Node& node, Layer& layer) const {
    for (const std::size_t index : {cached_input::keys, cached_input::values}) {
      const Node* join = producer(node.inputs[index], "Concat");
      if (join == nullptr || join->inputs.size() != 2) return false;
      (index == cached_input::keys ? layer.keys : layer.values) = growth(join->inputs[0], node.inputs[index]);
      layer.inputs[index] = join->inputs[1];
    }
    return value(node.inputs[0]).rank() == 4 && has_heads(node, layer);
  }

  bool has_heads(const Node& node, Layer& layer) const {
    if (layer.keys.empty() || layer.values.empty() || node.outputs[0] == no_value) return false;
    const Value& output = value(node.outputs[0]);
    layer.heads = output.rank() == 4 ? output.shape[1] : output.shape[2] / layer.values[3];
    layer.scale = 1 / std::sqrt(static_cast<double>(layer.keys[3]));
    // A session counts the new positions by its first input.
    const Shape& first = shape(graph_.inputs[0].value);
    return output.type == DataType::float32 && output.count() > 0 && first.size() > 1 &&
           first[1] == layer.keys[2] && output.shape[output.rank() - 2] == first[1];
  }

  bool matches(const Node& node, Layer& layer) const {
    if (custom_operator_of(node) != nullptr) return false;
    if (node.op == "GroupQueryAttention") return matches_group_query(node, layer);
    if (node.op != "Attention" || !node.domain.empty()) return false;
    return node.internal ? matches_decomposed(node, layer) : matches_standard(node, layer);
  }

  bool matches_decomposed(const Node& node, Layer& layer) const {
    const auto& given = *std::any_cast<AttentionParameters>(&node.parameters);
    if (given.transposed_keys || !reads_extended_caches(node, layer)) return false;
    layer.scale = given.scale;
    layer.softcap = given.softcap;
    if (!request_.reads_masks) return true;
    Visibility visibility(request_.past, layer.keys[2]);
    for (std::size_t index = 0; index < given.masks.size(); ++index) {
      if (!visibility.apply(value(node.inputs[3 + index]), given.masks[index])) return false;
    }
    return takes_window(visibility.causal_window(false, max_size), layer);
  }

  bool matches_standard(const Node& node, Layer& layer) const {
    enum : std::uint8_t { mask = 3, past_keys, past_values, lengths };
    AttributeReader attributes{node.attributes};
    const std::int64_t after = attributes.take("right_window_size", -1);
    const bool is_causal = attributes.take("is_causal", 0) != 0 || after == 0;
    const std::int64_t before = attributes.take("left_window_size", -1);
    // Without a past of its own, the operator takes its first query to be at position 0.
    const bool has_caches = node.input(past_keys) != no_value
                                ? extends_caches(node, past_keys, layer)
                                : !is_causal && before < 0 && reads_extended_caches(node, layer);
    if (!has_caches || node.input(lengths) != no_value || after > 0) return false;
    if (const float scale = attributes.take<float>("scale", NAN); !std::isnan(scale)) layer.scale = scale;
    layer.softcap = attributes.take<float>("softcap", 0);
    if (!request_.reads_masks) return true;
    Visibility visibility(request_.past, layer.keys[2]);
    return (node.input(mask) == no_value || visibility.apply(value(node.inputs[mask]), {true, -INFINITY})) &&
           takes_window(visibility.causal_window(
                            is_causal, window_of(before < 0 || before > max_size ? -1 : before + 1)),
                        layer);
  }

  bool matches_group_query(const Node& node, Layer& layer) const {
    enum : std::uint8_t {
      past_keys = 3,
      last_positions = 5,
      total,
      cosines,
      sines,
      position_ids,
      bias,
      sinks,
      query_gain = 14,
      key_gain,
      query_lengths
    };
    AttributeReader attributes{node.attributes};
    if (!extends_caches(node, past_keys, layer) || node.input(bias) != no_value ||
        node.input(query_lengths) != no_value || attributes.take("sliding_window_cache", 0) != 0)
      return false;
    const Index all = request_.past + layer.keys[2];
    layer.is_packed = node.input(1) == no_value;
    if (layer.is_packed)
      layer.inputs[cached_input::keys] = layer.inputs[cached_input::values] = node.inputs[0];
    if (!holds_only(node.inputs[last_positions], all - 1) || !holds_only(node.inputs[total], all) ||
        value(layer.inputs[cached_input::keys]).count() == 0)
      return false;

    if (const float scale = attributes.take<float>("scale", 0); scale != 0) layer.scale = scale;
    layer.softcap = attributes.take<float>("softcap", 0);
    layer.is_smooth = attributes.take("smooth_softmax", -1) == 1;
    layer.interleaved = attributes.take("rotary_interleaved", 0) != 0;
    const float epsilon = attributes.take<float>("qk_norm_epsilon", 1e-6F);
    layer.epsilons = {attributes.take<float>("q_norm_epsilon", epsilon),
                      attributes.take<float>("k_norm_epsilon", epsilon)};
    if (attributes.take("do_rotary", 0) != 0) {
      layer.inputs[cached_input::cosines] = node.input(cosines);
      layer.inputs[cached_input::sines] = node.input(sines);
      layer.inputs[cached_input::position_ids] = node.input(position_ids);
    }
    layer.inputs[cached_input::sinks] = node.input(sinks);
    layer.inputs[cached_input::query_gain] = node.input(query_gain);
    layer.inputs[cached_input::key_gain] = node.input(key_gain);
    // The engine takes these to be dense, as constants are.
    for (const std::size_t index : {cosines, sines, sinks, query_gain, key_gain}) {
      if (node.input(index) != no_value && !value(node.inputs[index]).constant) return false;
    }
    const Index window = std::min(window_of(attributes.take("local_window_size", -1)), all);
    const bool is_causal = attributes.take("causal", 1) != 0 || layer.keys[2] == 1;
    return is_causal && window > 0 && takes_window(window, layer);
  }

  /// A negative size sets no limit.
  static Index window_of(std::int64_t size) {
    return size < 0 || size > max_size ? max_size : static_cast<Index>(size);
  }

  static bool takes_window(std::optional<Index> window, Layer& layer) {
    layer.window = window.value_or(0);
    return window.has_value();
  }

  [[nodiscard]] bool holds_only(ValueId id, Index number) const {
    const std::optional<Tensor>& constant = value(id).constant;
    return constant && std::ranges::all_of(elements_of<double>(*constant),
                                           [&](double x) { return x == static_cast<double>(number); });
  }

  Graph& graph_;
  const CachingRequest& request_;
  CacheFormat format_;
};

}  // namespace

bool cache_attention(Graph& graph, const CachingRequest& request) {
  return AttentionCacher(graph, request).run();
}

}  // namespace tilefold
