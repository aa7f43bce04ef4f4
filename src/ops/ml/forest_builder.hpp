#pragma once

#include <map>
#include <optional>

#include "ops/ml/forest.hpp"

namespace tilefold::ops::ml {

/// In the order of TreeEnsemble's codes, and then the leaf.
enum class NodeMode : std::uint8_t {
  less_equal,
  less,
  greater_equal,
  greater,
  equal,
  not_equal,
  member,
  leaf
};

/// A node as a model describes it.
struct TreeNode {
  NodeMode mode = NodeMode::leaf;
  bool missing_is_true = false;
  std::int64_t feature = 0;
  /// What the feature is compared with: one threshold, or the members of a set.
  std::span<const double> values{};
  /// Positions in the list of nodes.
  std::size_t if_true = 0;
  std::size_t if_false = 0;
  std::vector<Vote> votes{};
};

/// Turns a list of nodes into a `Forest`, in time and space that grow as the list does, even if trees share
/// nodes.
class ForestBuilder {
 public:
  /// Throws if the nodes form a cycle.
  ForestBuilder(std::span<const TreeNode> nodes, Aggregate aggregate);

  [[nodiscard]] Forest finish(std::span<const std::size_t> roots) &&;

 private:
  using Node = Forest::Node;

  void lower_from(std::size_t first);
  Node lower_leaf(const TreeNode& leaf);
  Node lower_branch(const TreeNode& branch);
  Node search(std::span<const Key> cuts, std::uint32_t column, Node first, Node second);
  std::uint32_t column_of(std::int64_t feature, Key if_missing);
  std::uint32_t place(Node node);

  std::span<const TreeNode> nodes_;
  std::vector<bool> entered_;
  /// Each node's first step, of which each of its parents gets a copy.
  std::vector<std::optional<Node>> lowered_;
  std::map<std::int64_t, std::uint32_t> columns_;
  Forest forest_;
};

}  // namespace tilefold::ops::ml
