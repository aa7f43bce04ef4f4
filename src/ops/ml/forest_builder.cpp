#include "ops/ml/forest_builder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"

namespace tilefold::ops::ml {
namespace {

std::uint32_t next_position(std::size_t size) {
  require(std::in_range<std::int32_t>(size), "the trees are too large");
  return static_cast<std::uint32_t>(size);
}

}  // namespace

ForestBuilder::ForestBuilder(std::span<const TreeNode> nodes, Aggregate aggregate)
    : nodes_(nodes), entered_(nodes.size()), lowered_(nodes.size()) {
  forest_.aggregate_ = aggregate;
  forest_.nodes_.reserve(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    // A leaf waits for its parent, so that the votes of one tree lie together.
    if (nodes[node].mode != NodeMode::leaf) lower_from(node);
  }
}

Forest ForestBuilder::finish(std::span<const std::size_t> roots) && {
  for (const std::size_t root : roots) {
    lower_from(root);
    forest_.roots_.push_back(place(*lowered_[root]));
  }
  return std::move(forest_);
}

/// Lowers children before their parent.
void ForestBuilder::lower_from(std::size_t first) {
  if (lowered_[first]) return;
  std::vector path{first};  // on the heap, as a tree may be deeper than the stack
  while (!path.empty()) {
    const std::size_t index = path.back();
    const TreeNode& node = nodes_[index];
    entered_[index] = true;
    if (node.mode == NodeMode::leaf || (lowered_[node.if_true] && lowered_[node.if_false])) {
      lowered_[index] = node.mode == NodeMode::leaf ? lower_leaf(node) : lower_branch(node);
      path.pop_back();
      continue;
    }
    const std::size_t child = lowered_[node.if_true] ? node.if_false : node.if_true;
    require(!entered_[child], "a tree has a cycle through the node at position ", child);
    path.push_back(child);
  }
}

Forest::Node ForestBuilder::lower_leaf(const TreeNode& leaf) {
  std::vector<Vote>& votes = forest_.votes_;
  const Key begin = next_position(votes.size());
  for (const Vote& vote : leaf.votes) {
    // Most of a random forest's votes are zeros, which change no sum.
    if (vote.weight != forest_.empty_score()) votes.push_back(vote);
  }
  return {begin << 32 | next_position(votes.size()), 0, 0};
}

Forest::Node ForestBuilder::lower_branch(const TreeNode& branch) {
  using enum NodeMode;
  const NodeMode mode = branch.mode;
  // The outcome for the lowest keys. It flips at each cut.
  bool starts_true = mode == not_equal;
  std::vector<Key> cuts;
  Key if_missing = lowest_key;
  if (mode < equal && !std::isnan(branch.values[0])) {
    starts_true = mode == less || mode == less_equal;
    cuts.push_back(key_of(branch.values[0]) + (mode == less_equal || mode == greater ? 1 : 0));
    if (branch.missing_is_true != starts_true) if_missing = highest_key;
  } else {
    // A set. Since no number compares true with NaN, a threshold of NaN is the empty one.
    std::vector<Key> members;
    for (const double value : branch.values) {
      if (!std::isnan(value)) members.push_back(key_of(value));
    }
    std::ranges::sort(members);
    if (branch.missing_is_true != starts_true) cuts.push_back(lowest_key + 1);
    starts_true = branch.missing_is_true;
    for (const Key key : members) {
      if (cuts.empty() || cuts.back() <= key) cuts.insert(cuts.end(), {key, key + 1});
    }
  }
  const Node if_true = *lowered_[branch.if_true];
  const Node if_false = *lowered_[branch.if_false];
  return search(cuts, column_of(branch.feature, if_missing), starts_true ? if_true : if_false,
                starts_true ? if_false : if_true);
}

/// A binary search, which ends at `first` if an even number of the cuts are at or below the key.
Forest::Node ForestBuilder::search(std::span<const Key> cuts, std::uint32_t column, Node first, Node second) {
  if (cuts.empty()) return first;
  const std::size_t middle = cuts.size() / 2;
  const Node below = search(cuts.first(middle), column, first, second);
  if (middle % 2 == 0) std::swap(first, second);
  const Node above = search(cuts.subspan(middle + 1), column, first, second);
  const std::uint32_t next = place(below);
  place(above);
  return {cuts[middle], column, next};
}

std::uint32_t ForestBuilder::column_of(std::int64_t feature, Key if_missing) {
  require(feature >= 0 && feature < max_size, "attribute 'nodes_featureids' cannot hold ", feature);
  const auto [entry, is_new] = columns_.try_emplace(2 * feature + (if_missing == lowest_key ? 0 : 1),
                                                    next_position(forest_.columns_.size()));
  if (is_new) forest_.columns_.push_back({static_cast<Index>(feature), if_missing});
  forest_.features_ = std::max(forest_.features_, static_cast<Index>(feature) + 1);
  return entry->second;
}

std::uint32_t ForestBuilder::place(Node node) {
  const std::uint32_t position = next_position(forest_.nodes_.size());
  if (node.column == 0) node.next = position;
  forest_.nodes_.push_back(node);
  return position;
}

}  // namespace tilefold::ops::ml
