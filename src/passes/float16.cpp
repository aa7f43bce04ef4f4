#include "passes/float16.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "gemm/copy.hpp"
#include "graph/nesting.hpp"
#include "ops/invoke.hpp"

namespace tilefold {
namespace {

constexpr float largest_half = 65504;
constexpr float least_normal_half = 0x1p-14F;
/// Winograd's transform can make a weight over twice as large.
constexpr float largest_weight = largest_half / 4;

/// NaN if any is.
float largest_magnitude(std::span<const std::byte> floats) {
  float largest = 0;
  for (std::size_t at = 0; at < floats.size() && !std::isnan(largest); at += sizeof(float)) {
    const float magnitude = std::abs(float_at(&floats[at]));
    if (!(magnitude <= largest)) largest = magnitude;
  }
  return largest;
}

bool has_name(const Graph& graph, const Node& node, const std::string& name) {
  const auto names_it = [&](ValueId id) { return id != no_value && graph.values[id].name == name; };
  return !name.empty() && (node.name == name || std::ranges::any_of(node.outputs, names_it));
}

/// Adds the outputs of the nodes that have the name, and of all that those hold.
void find_layers(const Graph& graph, const std::string& name, bool is_inside,
                 std::vector<std::string>& found) {
  for (const Node& node : graph.nodes) {
    const bool is_named = is_inside || has_name(graph, node, name);
    for (const ValueId id : node.outputs) {
      if (is_named && id != no_value) found.push_back(graph.values[id].name);
    }
    for (const Body& body : bodies_of(node)) find_layers(*body.graph, name, is_named, found);
  }
}

bool has_products(const Node& node) {
  const auto within = [](const Body& body) { return std::ranges::any_of(body.graph->nodes, has_products); };
  return node.op == "Conv" || node.op == "Gemm" || node.op == "MatMul" ||
         std::ranges::any_of(bodies_of(node), within);
}

/// Such a node is planned apart from the graph.
bool may_hold_layers(const Node& node) { return node.deferred && has_products(node); }

}  // namespace

bool allows_float16(const Environment& environment) {
  const Options& options = environment.options();
  const Backend& backend = environment.for_layers->backend();
  return options.precision == Precision::float16 && backend.kernels->half.lanes > 0 && options.optimize &&
         backend.provider == GemmProvider::native && options.reuse.mode != ReuseMode::cluster;
}

std::vector<std::string> with_inner_layers(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<std::string> all = names;
  for (const std::string& name : names) {
    const std::size_t before = all.size();
    find_layers(graph, name, false, all);
    if (all.size() == before)
      fail(ErrorCode::invalid_argument, "there is no layer ", quote(name), " to keep in float32");
  }
  return all;
}

Float16Pass::Float16Pass(Graph& graph, Environment& environment)
    : graph_(graph), environment_(environment), successors_(graph.values.size(), no_value) {
  for (const Node& node : graph.nodes) {
    if (node.outputs.empty()) continue;
    const ValueId output = std::ranges::min(node.outputs);
    for (const ValueId id : node.inputs) {
      if (id != no_value) successors_[id] = output;
    }
    for (const std::string& name : environment.options().float32_layers) {
      if (has_name(graph, node, name)) named_.push_back(output);
    }
  }
}

bool Float16Pass::run() {
  const std::vector<bool> is_kept = find_kept_nodes();
  std::vector<Role> roles(graph_.nodes.size());
  for (std::size_t index = 0; index < roles.size(); ++index) {
    if (!is_kept[index]) roles[index] = role_of(graph_.nodes[index]);
  }
  spare_first_layers(roles);
  if (std::ranges::count(roles, Role::computes) == 0)
    return std::ranges::any_of(graph_.nodes, may_hold_layers);

  demands_.resize(graph_.values.size());
  for (const Port& output : graph_.outputs) demands_[output.value].single = true;
  for (std::size_t index = roles.size(); index-- > 0;) look_back(graph_.nodes[index], roles[index]);

  is_halved_.resize(graph_.values.size());
  twins_.resize(graph_.values.size(), no_value);
  std::vector<Node> nodes = std::exchange(graph_.nodes, {});
  for (std::size_t index = 0; index < nodes.size(); ++index) rewrite(std::move(nodes[index]), roles[index]);
  for (Port& output : graph_.outputs) output.value = as(false, output.value);
  remove_dead_nodes(graph_);
  return true;
}

std::vector<bool> Float16Pass::find_kept_nodes() const {
  const Links links(graph_);
  std::vector<bool> is_kept(graph_.nodes.size());
  for (ValueId id : named_) {
    while (id != no_value && links.producer[id] == Links::no_node) id = successors_[id];
    if (id != no_value) is_kept[links.producer[id]] = true;
  }
  return is_kept;
}

Float16Pass::Role Float16Pass::role_of(const Node& node) {
  if (node.deferred) return Role::none;
  // A formula reads each operand in the type that it has, even bytes.
  if (!node.formula.empty()) return Role::formula;
  Role role = Role::none;
  if (node.traits.halves == Halves::reads) role = Role::reads;
  if (node.traits.halves == Halves::computes) role = Role::computes;
  if (node.traits.halves == Halves::keeps || node.traits.layout == Layout::view) role = Role::keeps;
  if (node.traits.as<kind::Concat>() != nullptr) role = Role::joins;

  for (std::size_t input = 0; input < node.inputs.size(); ++input) {
    if (!carries_data(node, role, input)) continue;
    const Value& value = graph_.values[node.inputs[input]];
    const bool suits = value.type == DataType::float32 && value.count() > 0 &&
                       (!value.constant || largest_magnitude(value.constant->bytes()) <= largest_half);
    if (!suits) return Role::none;
  }
  if (role == Role::computes && !weights_fit(node)) return Role::none;
  return role;
}

/// A convolution of few inputs is nearly always a first layer. That takes differences of nearly equal pixels,
/// and all later layers magnify its error, so it stays in float32 where that costs little.
void Float16Pass::spare_first_layers(std::vector<Role>& roles) const {
  constexpr double small_share = 1.0 / 32;
  const auto products_of = [&](std::size_t index) {
    if (roles[index] != Role::computes) return 0.0;
    const Node& node = graph_.nodes[index];
    const Value& output = graph_.values[node.outputs[0]];
    const Index channels = std::max<Index>(node.op == "Conv" ? output.shape[1] : output.shape.back(), 1);
    return static_cast<double>(output.count()) * static_cast<double>(graph_.values[node.inputs[1]].count()) /
           static_cast<double>(channels);
  };
  double all = 0;
  for (std::size_t index = 0; index < roles.size(); ++index) all += products_of(index);
  for (std::size_t index = 0; index < roles.size(); ++index) {
    const bool has_few_inputs = roles[index] == Role::computes && graph_.nodes[index].traits.reads_any_layout;
    if (has_few_inputs && products_of(index) <= small_share * all) roles[index] = Role::none;
  }
}

/// Judges by the largest weight and the largest scale, which need not meet.
bool Float16Pass::weights_fit(const Node& node) {
  const Value& weights = graph_.values[node.inputs[1]];
  if (!weights.constant) return false;
  const Weights source{.cache = weights.weight_id != 0 ? environment_.cache() : nullptr,
                       .id = weights.weight_id};
  weight_ranges.push_back(source.packed("largest magnitude", sizeof(float), [&](const Buffer& to) {
    *to.data<float>() = largest_magnitude(weights.constant->bytes());
  }));

  const Fusion& fusion = node.fusion;
  const float scale = fusion.scale.empty() ? 1 : largest_magnitude(std::as_bytes(std::span(fusion.scale)));
  float bias = largest_magnitude(std::as_bytes(std::span(fusion.shift)));
  if (const ValueId id = node.input(2); id != no_value && !carries_data(node, Role::computes, 2)) {
    const std::optional<Tensor>& own = graph_.values[id].constant;
    if (own) bias += scale * largest_magnitude(own->bytes());
  }
  const float weight = scale * *weight_ranges.back()->data<float>();
  return bias <= largest_half && weight <= largest_weight && (weight >= least_normal_half || weight == 0);
}

/// False for weights, and for inputs such as a shape or scales.
bool Float16Pass::carries_data(const Node& node, Role role, std::size_t input) {
  if (role == Role::none || node.inputs[input] == no_value) return false;
  return input == 0 || role == Role::joins || role == Role::formula || input == node.fusion.residual_input ||
         input == node.fusion.gate_input;
}

void Float16Pass::look_back(const Node& node, Role role) {
  Demand passed{.half = role == Role::computes};
  if (role == Role::keeps || role == Role::joins || role == Role::formula) {
    for (const ValueId id : node.outputs) {
      if (id != no_value) passed = {passed.half || demands_[id].half, passed.single || demands_[id].single};
    }
  }
  for (std::size_t input = 0; input < node.inputs.size(); ++input) {
    const ValueId id = node.inputs[input];
    if (id == no_value) continue;
    // An operand that a formula repeats is small, and may be a statistic that needs float32's range.
    const bool is_repeated =
        role == Role::formula && graph_.values[id].count() < graph_.values[node.outputs[0]].count();
    const bool follows = carries_data(node, role, input) && !is_repeated;
    demands_[id].half = demands_[id].half || (follows && passed.half);
    demands_[id].single = demands_[id].single || !follows || passed.single;
  }
}

/// Only the way to a layer in float16 is worth rounding a value for. What follows the last such layer, as a
/// detector's decoding of its boxes does, thus stays in float32.
bool Float16Pass::writes_halves(const Node& node, Role role) const {
  const auto is_halved = [&](ValueId id) { return id != no_value && is_halved_[id]; };
  switch (role) {
    case Role::computes: return true;
    case Role::keeps: return is_halved(node.inputs[0]);
    case Role::joins:
      return std::ranges::all_of(node.inputs, is_halved) ||
             (std::ranges::any_of(node.inputs, is_halved) && demands_[node.outputs[0]].half &&
              !demands_[node.outputs[0]].single);
    case Role::formula:
      return graph_.values[node.outputs[0]].type == DataType::float32 && demands_[node.outputs[0]].half &&
             !demands_[node.outputs[0]].single;
    default: return false;
  }
}

void Float16Pass::rewrite(Node node, Role role) {
  const bool halves = writes_halves(node, role);
  const bool reads_either = role == Role::formula || role == Role::reads;
  for (std::size_t input = 0; input < node.inputs.size(); ++input) {
    const bool is_data = carries_data(node, role, input);
    ValueId& id = node.inputs[input];
    if (id != no_value && !(is_data && reads_either)) id = as(is_data && halves, id);
  }
  for (const ValueId id : node.outputs) {
    if (id == no_value || !halves) continue;
    graph_.values[id].type = DataType::float16;
    is_halved_[id] = true;
  }
  // A model that is stored in float16 starts with such a cast.
  if (node.op == "Cast" && !node.deferred && node.formula.empty() && node.outputs[0] != no_value &&
      graph_.values[node.inputs[0]].type == DataType::float16)
    twins_[node.outputs[0]] = node.inputs[0];
  graph_.nodes.push_back(std::move(node));
}

ValueId Float16Pass::as(bool half, ValueId id) {
  if (is_halved_[id] == half) return id;
  if (twins_[id] != no_value) return twins_[id];
  const std::string name = graph_.values[id].name;
  twins_[id] = graph_.add_value(name);
  Node cast = make_node(name, "Cast", {id}, twins_[id]);
  cast.attributes = {{"to", static_cast<std::int64_t>(half ? DataType::float16 : DataType::float32)}};
  cast.traits = describe(cast, operands_of(graph_, cast), environment_).traits;
  graph_.nodes.push_back(std::move(cast));
  return twins_[id];
}

}  // namespace tilefold
