#include <algorithm>
#include <map>
#include <utility>

#include "graph/nesting.hpp"
#include "ops/invoke.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

/// What a kernel asks of one operand.
enum class Need : std::uint8_t { nothing, planar, channels_last };

bool meets(const View& view, Need need) {
  if (need == Need::planar) return is_planar(view);
  return need == Need::nothing || pixel_stride(view).has_value();
}

AxisOrder order_for(Need need, std::size_t rank) {
  return need == Need::channels_last ? channels_last_order(rank) : planar_order(rank);
}

Need need_of(const Node& node, std::size_t input) {
  const Layout layout = node.traits.layout;
  if (layout == Layout::follows || layout == Layout::strided || (layout == Layout::view && input == 0))
    return Need::nothing;
  if (layout != Layout::channels_last) return Need::planar;
  if (input == 0) return node.traits.reads_any_layout ? Need::nothing : Need::channels_last;
  return input == node.fusion.residual_input ? Need::channels_last : Need::planar;
}

/// Repeated and reversed axes are copied, so that kernels meet only positive strides.
bool runs_forward(const View& view) {
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] <= 0) return false;
  }
  return true;
}

class LayoutPass {
 public:
  LayoutPass(Graph& graph, Environment& environment)
      : graph_(graph),
        environment_(environment),
        optimize_(environment.options().optimize),
        wants_channels_last_(graph.values.size()) {}

  void run() {
    for (ValueId id = 0; id < graph_.values.size(); ++id) {
      if (value(id).constant) value(id).root = id;
    }
    for (const Port& input : graph_.inputs) make_external(input.value);
    if (optimize_)
      std::for_each(graph_.nodes.rbegin(), graph_.nodes.rend(), [&](const Node& node) { look_back(node); });
    for (Node& node : std::exchange(graph_.nodes, {})) lay_out(std::move(node));
    for (Port& output : graph_.outputs) output.value = deliverable(output.value);
  }

 private:
  /// A value's place in the output of a Concat.
  struct Slot {
    ValueId whole;
    std::size_t axis;
    Index start;
  };

  Value& value(ValueId id) { return graph_.values[id]; }

  [[nodiscard]] bool wants_channels_last(ValueId id) const {
    return id < wants_channels_last_.size() && wants_channels_last_[id];
  }

  void make_external(ValueId id) {
    value(id).root = id;
    value(id).external = true;
  }

  /// Passes what a node's readers would like on to its inputs.
  void look_back(const Node& node) {
    Index start = 0;
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      const ValueId id = node.inputs[index];
      if (id == no_value) continue;
      if (need_of(node, index) == Need::channels_last || passes_wish_to(node, value(id)))
        wants_channels_last_[id] = true;
      if (const auto* join = node.traits.as<kind::Concat>()) {
        slots_.insert_or_assign(id, Slot{node.outputs[0], join->axis, start});
        start += value(id).shape[join->axis];
      }
    }
  }

  bool passes_wish_to(const Node& node, const Value& input) {
    const auto* views = node.traits.as<kind::Views>();
    const bool keeps_axes = node.traits.layout == Layout::follows ||
                            (views != nullptr && views->outputs[0].strides == input.strides);
    return keeps_axes && std::ranges::any_of(node.outputs, [&](ValueId id) {
             return wants_channels_last(id) && value(id).rank() == input.rank();
           });
  }

  void lay_out(Node node) {
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      ValueId& id = node.inputs[index];
      if (id != no_value && value(id).has_shape) id = converted(id, need_of(node, index));
    }
    if (node.traits.layout == Layout::view) {
      lay_out_view(std::move(node));
    } else if (node.traits.layout == Layout::channels_last && !optimize_) {
      lay_out_through_planar(std::move(node));
    } else {
      for (const ValueId id : node.outputs) {
        if (id != no_value) place_output(node, id);
      }
      graph_.nodes.push_back(std::move(node));
    }
  }

  void place_output(const Node& node, ValueId id) {
    if (node.deferred && !(is_control_flow(node) && value(id).has_shape)) {
      make_external(id);
    } else if (node.traits.layout == Layout::follows) {
      place(id, order_to_follow(node, id), [](const View&) { return true; });
    } else if (const AxisOrder& order = node.traits.output_order;
               optimize_ && !order.empty() && id == node.outputs[0]) {
      place(id, order, [&](const View& view) { return is_planar(permuted(view, order)); });
    } else {
      const Need need = node.traits.layout == Layout::channels_last ? Need::channels_last : Need::planar;
      place(id, order_for(need, value(id).rank()), [&](const View& view) { return meets(view, need); });
    }
  }

  AxisOrder order_to_follow(const Node& node, ValueId output) {
    const std::size_t rank = value(output).rank();
    const auto weight = [&](ValueId id) {
      const bool counts = id != no_value && value(id).rank() == rank && !value(id).constant;
      return counts ? value(id).count() : -1;
    };
    const ValueId largest = std::ranges::max(node.inputs, {}, weight);
    if (!optimize_ || weight(largest) < 0) return planar_order(rank);
    // With one channel or one pixel, a value is both planar and channels-last, and its readers decide.
    const View& main = value(largest);
    if (pixel_stride(main) && (wants_channels_last(output) || !is_planar(main)))
      return channels_last_order(rank);
    return is_planar(main) ? planar_order(rank) : order_of(main);
  }

  /// Puts a value in its slot of a Concat if its producer can write there, and in its own memory otherwise.
  void place(ValueId id, const AxisOrder& order, FunctionRef<bool(const View&)> can_write, int depth = 0) {
    constexpr int deepest_nesting = 64;
    Value& placed = value(id);
    if (placed.root != no_value) return;
    if (const auto found = slots_.find(id); found != slots_.end() && depth < deepest_nesting) {
      const Slot slot = found->second;
      place(
          slot.whole, wants_channels_last(slot.whole) ? channels_last_order(order.size()) : order,
          [](const View&) { return true; }, depth + 1);
      const Value& whole = value(slot.whole);
      const View part{placed.shape, whole.strides, whole.offset + slot.start * whole.strides[slot.axis]};
      if (can_write(part)) {
        alias(placed, whole.root, part);
        return;
      }
    }
    alias(placed, id, packed_view(placed.shape, order));
  }

  static void alias(Value& placed, ValueId root, const View& view) {
    placed.root = root;
    placed.strides = view.strides;
    placed.offset = view.offset;
  }

  void lay_out_view(Node node) {
    // The views are asked for again, now that the input's strides are settled.
    const Traits traits = describe(node, operands_of(graph_, node), environment_).traits;
    const std::vector<View>& views = std::get<kind::Views>(traits.kind).outputs;
    const Value& input = value(node.inputs[0]);
    bool copies = false;
    for (std::size_t index = 0; index < views.size(); ++index) {
      ValueId& id = node.outputs[index];
      if (id == no_value) continue;
      Value& output = value(id);
      if (std::optional<View> view = reshaped(views[index], output.shape);
          optimize_ && view && runs_forward(*view)) {
        view->offset += input.offset;
        alias(output, input.root, *view);
        id = no_value;
        continue;
      }
      const auto can_write = [&](const View& target) {
        return reshaped(target, views[index].shape).has_value();
      };
      const AxisOrder wanted = channels_last_order(output.rank());
      const bool granted = wants_channels_last(id) && can_write(packed_view(output.shape, wanted));
      place(id, granted ? wanted : planar_order(output.rank()), can_write);
      copies = true;
    }
    if (copies) graph_.nodes.push_back(std::move(node));
  }

  void lay_out_through_planar(Node node) {
    const ValueId result = node.outputs[0];
    const ValueId draft = add_like(result, Need::channels_last);
    node.outputs[0] = draft;
    graph_.nodes.push_back(std::move(node));
    value(result).root = result;
    add_copy(draft, result);
  }

  ValueId add_like(ValueId original, Need need) {
    const ValueId id = graph_.add_value(value(original).name);
    Value& added = value(id);
    added.set_shape(value(original).type, value(original).shape);
    alias(added, id, packed_view(added.shape, order_for(need, added.rank())));
    return id;
  }

  void add_copy(ValueId from, ValueId to) {
    Node& copy = graph_.nodes.emplace_back();
    copy.name = value(from).name;
    copy.op = "Identity";
    copy.opset = 1;
    copy.label = "Copy";
    copy.inputs = {from};
    copy.outputs = {to};
  }

  /// All readers with the same need share one copy.
  ValueId copy_of(ValueId id, Need need) {
    const auto [entry, is_new] = copies_.try_emplace({id, need});
    if (is_new) {
      entry->second = add_like(id, need);
      add_copy(id, entry->second);
    }
    return entry->second;
  }

  ValueId converted(ValueId id, Need need) { return meets(value(id), need) ? id : copy_of(id, need); }

  /// An output is planar, and never lies in memory that the caller may free.
  ValueId deliverable(ValueId id) {
    if (!value(id).has_shape) return id;
    return value(value(id).root).external ? copy_of(id, Need::planar) : converted(id, Need::planar);
  }

  Graph& graph_;
  Environment& environment_;
  bool optimize_;
  std::vector<bool> wants_channels_last_;
  std::map<ValueId, Slot> slots_;
  std::map<std::pair<ValueId, Need>, ValueId> copies_;
};

}  // namespace

void assign_layouts(Graph& graph, Environment& environment) { LayoutPass(graph, environment).run(); }

}  // namespace tilefold
