// The intermediate representation: plain data, which a plan copies and rewrites.
#pragma once

#include <any>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <tilefold/tensor.hpp>

#include "graph/traits.hpp"
#include "graph/view.hpp"

namespace tilefold {

using ValueId = std::size_t;
/// An omitted input, or an output that nothing reads.
inline constexpr ValueId no_value = std::numeric_limits<ValueId>::max();

/// A tensor in a graph. Its view is planar until the layout pass has placed it within `root`.
struct Value : View {
  std::string name;
  DataType type = DataType::undefined;
  bool has_shape = false;

  std::optional<Tensor> constant;
  /// Names a constant in the model's cache of packed weights, and in packed files; 0 for one that a plan
  /// derived.
  std::uint64_t weight_id = 0;

  /// The value whose memory holds this one; often itself.
  ValueId root = no_value;
  /// A root whose memory comes with each run: a graph input, or a deferred node's output. Those of control
  /// flow lie in the arena, if their shapes are known.
  bool external = false;
  /// Keeps its contents from one run to the next.
  bool pinned = false;

  /// Throws if the shape is past the limits.
  void set_shape(DataType element_type, const Shape& sizes);
  void set_constant(Tensor tensor);
  [[nodiscard]] std::size_t byte_size() const { return static_cast<std::size_t>(count()) * size_of(type); }
};

struct Graph;

struct Attribute {
  std::string name;
  /// Empty for a kind that no operator takes.
  std::variant<std::monostate, std::int64_t, float, std::string, Tensor, std::vector<std::int64_t>,
               std::vector<float>, std::vector<std::string>, std::shared_ptr<const Graph>>
      value;
};

struct Node {
  std::string name;
  std::string op;
  std::string domain;      ///< empty for ONNX's own
  std::int64_t opset = 0;  ///< of that domain; 0 if the model does not import it
  std::vector<Attribute> attributes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// How many of the last inputs are the `captures` of nested graphs, in the order of the attributes.
  std::size_t captured = 0;

  /// Needs data to be prepared, and so is prepared when it runs.
  bool deferred = false;
  /// A deferred node that is planned with the others of the tail, once the shapes that reach them are known.
  bool in_tail = false;
  /// In the plan of a tail: where the program that it was cut from lists this node.
  std::optional<std::size_t> listed_at;
  /// Made by a pass, and so defined by `internal_definitions`.
  bool internal = false;
  /// What a pass tells an internal operator in place of attributes. See ops/internal.hpp.
  std::any parameters;
  Traits traits;
  Fusion fusion;
  /// Where not empty, the node computes this instead of its operator.
  Formula formula;
  /// The operators that the node stands for, such as "Conv+Relu".
  std::string label;

  [[nodiscard]] ValueId input(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : no_value;
  }
};

/// Who supplies an input, or takes an output. A graph lists its ports in this order, and the nth output that
/// is state or a cache is bound to the nth such input.
enum class PortRole : std::uint8_t {
  caller,
  state,     ///< the session, which starts it as zeros
  cache,     ///< the same, but it starts empty and grows
  mask,      ///< the session, which fills it with ones
  store,     ///< the bytes in which attention keeps all caches in place
  position,  ///< how many positions the store holds
};

/// An input or output of a graph, as its file declares it.
struct Port {
  ValueId value = no_value;
  std::string name;
  DataType type = DataType::undefined;
  std::optional<Shape> shape;                  ///< -1 on a free axis
  std::vector<std::string> axis_names{};       ///< one for each axis, empty unless it is free and has a name
  std::optional<Quantization> quantization{};  ///< for an input that the file has in float
  PortRole role = PortRole::caller;
  std::uint8_t axis = 0;  ///< along which a cache grows
};

/// The first ports, which are those that the caller of a run sees.
std::span<const Port> callers_ports(const std::vector<Port>& ports);

struct Graph {
  /// A deque, so that adding a value moves no other.
  std::deque<Value> values;
  /// In topological order.
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// Initializers that the file also lists as inputs. Loading takes them out of the graph.
  std::vector<Port> overridable;
  /// Values that a nested graph takes, by name, from the graphs around it.
  std::vector<ValueId> captures;
  /// Set for a nested graph that is planned on its own, and so cannot see what reads its outputs.
  bool is_body = false;
  /// 1 for the tail of another graph, 2 for the tail of that, and so on.
  int tail_depth = 0;

  ValueId add_value(std::string name);
};

/// Who writes and reads each value.
struct Links {
  static constexpr std::size_t no_node = std::numeric_limits<std::size_t>::max();

  explicit Links(const Graph& graph);

  std::vector<std::size_t> producer;
  /// One for each node input and each graph output.
  std::vector<std::size_t> uses;
};

/// "node 'conv1' (Conv)", for messages.
std::string mention(const Node& node);

/// Puts each node after its producers, and keeps an order that is already so. Throws on a cycle.
void sort_nodes(Graph& graph);

/// Drops the nodes, node outputs and constants on which no output of the graph depends.
void remove_dead_nodes(Graph& graph);

}  // namespace tilefold
