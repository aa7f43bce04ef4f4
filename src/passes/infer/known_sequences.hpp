#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "ops/environment.hpp"

namespace tilefold {

/// Follows the sequences whose items are known when planning, so that their readers become plain nodes, and
/// the layers after them keep their shapes and fusions.
class KnownSequences {
 public:
  KnownSequences(Graph& graph, Environment& environment) : graph_(graph), environment_(environment) {}

  /// Notes the items of the sequence that the node makes, and returns any new nodes that compute them. The
  /// node itself must stay, for readers that cannot be replaced.
  std::vector<Node> follow(const Node& node);

  /// Plain nodes that stand for a reader of a known sequence. None for any other node, or a faulty one.
  std::vector<Node> replacement(const Node& node);

 private:
  using Items = std::vector<ValueId>;

  [[nodiscard]] const Items* items_read_by(const Node& node) const;
  [[nodiscard]] std::optional<Index> position(const Node& node, std::size_t input, Index last) const;
  void note(const Node& node, Items items);
  std::vector<Node> split(const Node& node);
  std::vector<Node> join(const Node& node, const Items& items);

  Graph& graph_;
  Environment& environment_;
  std::map<ValueId, Items> known_;
};

}  // namespace tilefold
