#include "runtime/released_weights.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/buffer.hpp"
#include "core/platform.hpp"
#include "core/ranges.hpp"
#include "graph/containers.hpp"

namespace tilefold {
namespace {

/// For each value, whether it is read other than by packing.
std::vector<bool> read_when_running(const Graph& graph) {
  std::vector<bool> read(graph.values.size());
  const auto mark = [&](ValueId id) { read[id] = read[graph.values[id].root] = true; };
  for (const Node& node : graph.nodes) {
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      const bool packed = !node.deferred && std::ranges::count(node.traits.packed_inputs, index) > 0;
      const ValueId id = node.inputs[index];
      if (id != no_value && !(packed && graph.values[id].constant)) mark(id);
    }
  }
  for (const Port& output : graph.outputs) mark(output.value);
  return read;
}

/// Makes one copy of any bytes, however many tensors share them.
class Copier {
 public:
  void copy(Tensor& tensor) {
    const std::span<const std::byte> bytes = tensor.bytes();
    Copy& made = copies_[{bytes.data(), bytes.size()}];
    if (!made.buffer) {
      made = {std::make_shared<const Buffer>(bytes.size()), tensor.owner()};
      copy_to(bytes, made.buffer->data());
    }
    tensor = {tensor.type(), tensor.shape(), {made.buffer->data(), bytes.size()}, made.buffer};
  }

  void copy_within(Node& node) {
    if (auto* elementwise = std::get_if<kind::Elementwise>(&node.traits.kind)) {
      for (Tensor& constant : elementwise->constants) copy(constant);
    }
    for (Attribute& attribute : node.attributes) {
      if (auto* tensor = std::get_if<Tensor>(&attribute.value)) copy(*tensor);
      if (auto* nested = std::get_if<std::shared_ptr<const Graph>>(&attribute.value)) {
        Graph body = **nested;
        for (Value& value : body.values) {
          if (value.constant) copy(*value.constant);
        }
        for (Node& inner : body.nodes) copy_within(inner);
        *nested = std::make_shared<const Graph>(std::move(body));
      }
    }
  }

 private:
  struct Copy {
    std::shared_ptr<const Buffer> buffer;
    std::shared_ptr<const void> original;  ///< kept, so that its address is not used again
  };

  std::map<std::pair<const std::byte*, std::size_t>, Copy> copies_;
};

}  // namespace

void evict_packed_inputs(const Graph& graph, const Node& node) {
  for (const std::size_t index : node.traits.packed_inputs) {
    if (index >= node.inputs.size() || node.inputs[index] == no_value) continue;
    if (const std::optional<Tensor>& weights = graph.values[node.inputs[index]].constant)
      evict({weights->bytes(), weights->owner()});
  }
}

void align_needed_constants(Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (std::size_t index = 0; index < node.inputs.size() && !node.deferred; ++index) {
      if (node.inputs[index] == no_value) continue;
      std::optional<Tensor>& constant = graph.values[node.inputs[index]].constant;
      if (constant && !is_aligned(*constant) && std::ranges::count(node.traits.packed_inputs, index) == 0)
        constant = aligned(*constant);
    }
  }
}

void copy_needed_constants(Graph& graph) {
  const std::vector<bool> read = read_when_running(graph);
  Copier copier;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    std::optional<Tensor>& constant = graph.values[id].constant;
    if (constant && read[id]) copier.copy(*constant);
  }
  for (Node& node : graph.nodes) copier.copy_within(node);
}

void drop_packed_constants(Graph& graph) {
  const std::vector<bool> read = read_when_running(graph);
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (graph.values[id].constant && !read[id]) graph.values[id].constant = Tensor();
  }
}

}  // namespace tilefold
