#include <numeric>

#include "ops/ml_nodes.hpp"
#include "support/allocations.hpp"

namespace tilefold::test {
namespace {

const Names branch_modes{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"};
const std::vector<const char*> aggregate_names{"AVERAGE", "SUM", "MIN", "MAX"};

/// Trees of uneven depth. Thresholds and inputs come from one short list, so that they are often equal.
class RandomForest {
 public:
  static constexpr Index features = 4;
  static constexpr Index targets = 3;

  RandomForest(std::uint64_t seed, Index trees, bool has_sets) : random_(19, seed), has_sets_(has_sets) {
    for (Index tree = 0; tree < trees; ++tree) roots_.push_back(grow(tree, 0));
  }

  Numbers samples(Index count) {
    Numbers values(count * features);
    std::ranges::generate(values, [&] { return number(); });
    return values;
  }

  [[nodiscard]] Numbers predict(const Numbers& x, int aggregate) const {
    Numbers scores;
    for (std::size_t at = 0; at < x.size(); at += features) {
      std::vector<Numbers> votes(targets);
      for (Index node : roots_) {
        while (!nodes_[node].is_leaf) node = nodes_[node].child(x[at + nodes_[node].feature]);
        votes[nodes_[node].target].push_back(nodes_[node].weight);
      }
      for (const Numbers& own : votes) {
        const double sum = std::accumulate(own.begin(), own.end(), 0.0);
        scores.push_back(own.empty()      ? 0
                         : aggregate == 0 ? sum / static_cast<double>(roots_.size())
                         : aggregate == 1 ? sum
                         : aggregate == 2 ? std::ranges::min(own)
                                          : std::ranges::max(own));
      }
    }
    return scores;
  }

  /// For opsets 1 and 3. Children come before their parents, and ids have gaps.
  [[nodiscard]] std::vector<Attr> named(const std::string& prefix) const {
    Shape trees, ids, feature_ids, missing, if_true, if_false, vote_trees, vote_ids, vote_targets;
    Numbers thresholds, weights;
    Names modes;
    for (const Node& node : nodes_) {
      trees.push_back(node.tree);
      ids.push_back(3 * std::ssize(ids));
      feature_ids.push_back(node.feature);
      missing.push_back(node.missing);
      if_true.push_back(3 * node.if_true);
      if_false.push_back(3 * node.if_false);
      thresholds.push_back(node.threshold);
      modes.push_back(node.is_leaf ? "LEAF" : branch_modes[node.mode]);
      if (!node.is_leaf) continue;
      vote_trees.push_back(node.tree);
      vote_ids.push_back(ids.back());
      vote_targets.push_back(node.target);
      weights.push_back(node.weight);
    }
    return {{"nodes_treeids", trees},
            {"nodes_nodeids", ids},
            {"nodes_featureids", feature_ids},
            {"nodes_missing_value_tracks_true", missing},
            {"nodes_truenodeids", if_true},
            {"nodes_falsenodeids", if_false},
            float_list("nodes_values", thresholds),
            string_list("nodes_modes", modes),
            {(prefix + "treeids").c_str(), vote_trees},
            {(prefix + "nodeids").c_str(), vote_ids},
            {(prefix + "ids").c_str(), vote_targets},
            float_list((prefix + "weights").c_str(), weights)};
  }

  /// For opset 5. Every node is listed as a branch and as a leaf, so a leaf may be a root.
  [[nodiscard]] std::vector<Attr> positional() const {
    Shape feature_ids, missing, if_true, if_false, true_leaves, false_leaves, leaf_targets;
    Numbers thresholds, weights, members;
    std::vector<std::uint8_t> modes;
    for (const Node& node : nodes_) {
      const Index own = std::ssize(modes);
      feature_ids.push_back(node.feature);
      missing.push_back(node.missing);
      if_true.push_back(node.is_leaf ? own : node.if_true);
      if_false.push_back(node.is_leaf ? own : node.if_false);
      true_leaves.push_back(nodes_[if_true.back()].is_leaf ? 1 : 0);
      false_leaves.push_back(nodes_[if_false.back()].is_leaf ? 1 : 0);
      thresholds.push_back(node.threshold);
      modes.push_back(static_cast<std::uint8_t>(node.mode));
      leaf_targets.push_back(node.target);
      weights.push_back(node.weight);
      members.insert(members.end(), node.members.begin(), node.members.end());
      if (node.mode == 6) members.push_back(NAN);
    }
    return {{"tree_roots", roots_},
            {"n_targets", int{targets}},
            {"nodes_featureids", feature_ids},
            {"nodes_missing_value_tracks_true", missing},
            {"nodes_truenodeids", if_true},
            {"nodes_falsenodeids", if_false},
            {"nodes_trueleafs", true_leaves},
            {"nodes_falseleafs", false_leaves},
            {"nodes_splits", typed(DataType::float64, thresholds)},
            {"nodes_modes", typed(DataType::uint8, modes)},
            {"leaf_targetids", leaf_targets},
            {"leaf_weights", typed(DataType::float64, weights)},
            {"membership_values", typed(DataType::float64, members)}};
  }

 private:
  struct Node {
    Index tree = 0, mode = 0, feature = 0, missing = 0, if_true = 0, if_false = 0, target = 0;
    bool is_leaf = false;
    double threshold = 0, weight = 0;
    Numbers members{};

    [[nodiscard]] Index child(double x) const {
      const bool outcomes[] = {x <= threshold,
                               (x < threshold),
                               x >= threshold,
                               (x > threshold),
                               x == threshold,
                               x != threshold,
                               std::ranges::count(members, x) > 0};
      return (std::isnan(x) ? missing != 0 : outcomes[mode]) ? if_true : if_false;
    }
  };

  double number(bool may_be_nan = true) {
    constexpr double numbers[] = {-INFINITY, -2, -0.0, 0, 0x1p-126, 0.5, 1, 1 + 0x1p-23, 3, INFINITY, NAN};
    return numbers[random_.between(0, may_be_nan ? 10 : 9)];
  }

  Index grow(Index tree, int depth) {
    Node node{.tree = tree, .is_leaf = random_.between(0, 6) <= depth};
    node.target = random_.between(0, targets - 1);
    node.weight = static_cast<double>(random_.between(-8, 8)) / 8;
    if (!node.is_leaf) {
      node.mode = random_.between(0, has_sets_ ? 6 : 5);
      node.feature = random_.between(0, features - 1);
      node.missing = random_.between(0, 1);
      node.threshold = number();
      node.members.resize(node.mode == 6 ? random_.between(0, 7) : 0);
      for (double& member : node.members) member = number(false);
      node.if_true = grow(tree, depth + 1);
      node.if_false = grow(tree, depth + 1);
    }
    nodes_.push_back(node);
    return std::ssize(nodes_) - 1;
  }

  Builder random_;
  bool has_sets_;
  std::vector<Node> nodes_;
  Shape roots_;
};

/// One test of feature 0 against a half, whose leaves 1 and 2 vote for target 0.
std::vector<Attr> stump(const std::string& prefix, const Numbers& weights,
                        const std::vector<Attr>& changes = {}) {
  return changed({{"nodes_treeids", Shape{0, 0, 0}},
                  {"nodes_nodeids", Shape{0, 1, 2}},
                  {"nodes_featureids", Shape{0, 0, 0}},
                  {"nodes_truenodeids", Shape{1, 0, 0}},
                  {"nodes_falsenodeids", Shape{2, 0, 0}},
                  float_list("nodes_values", {0.5, 0, 0}),
                  float_list("nodes_hitrates", {1, 1, 1}),
                  string_list("nodes_modes", {"BRANCH_LEQ", "LEAF", "LEAF"}),
                  {(prefix + "treeids").c_str(), Shape{0, 0}},
                  {(prefix + "nodeids").c_str(), Shape{1, 2}},
                  {(prefix + "ids").c_str(), Shape{0, 0}},
                  float_list((prefix + "weights").c_str(), weights)},
                 changes);
}

Tensor either_side() { return floats({2, 1}, {0, 1}); }

TEST(Trees, RegressorsFollowTheDefinition) {
  for (int seed = 0; seed < 12; ++seed) {
    RandomForest forest(seed, seed % 3 == 0 ? 2 : 21, false);
    const Index count = seed < 4 ? 300 : seed;
    const Numbers x = forest.samples(count), base{1, -2, 0.5};
    Numbers expected = forest.predict(x, seed % 4);
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] += base[i % 3];
    const auto attrs = changed(forest.named("target_"), {{"n_targets", 3},
                                                         {"aggregate_function", aggregate_names[seed % 4]},
                                                         float_list("base_values", base)});
    for (const Tensor& input : {float_tensor({count, 4}, x), Tensor::own({count, 4}, x)}) {
      EXPECT_TRUE(
          MlNode("TreeEnsembleRegressor", {input}, attrs).gives({float_tensor({count, 3}, expected)}, 0))
          << seed;
    }
  }
}

TEST(Trees, OpsetFiveFollowsTheDefinitionAndKeepsTheType) {
  for (int seed = 0; seed < 12; ++seed) {
    RandomForest forest(seed, 13, true);
    const Numbers x = forest.samples(50), expected = forest.predict(x, seed % 4);
    const auto attrs = changed(forest.positional(), {{"aggregate_function", seed % 4}});
    EXPECT_TRUE(
        MlNode("TreeEnsemble", {Tensor::own({50, 4}, x)}, attrs).gives({Tensor::own({50, 3}, expected)}, 0))
        << seed;
    EXPECT_TRUE(MlNode("TreeEnsemble", {float_tensor({50, 4}, x)}, attrs)
                    .gives({float_tensor({50, 3}, expected)}, 0));
  }
  RandomForest forest(1, 5, true);
  const Numbers x = forest.samples(9);
  Numbers expected = forest.predict(x, 1);
  for (double& score : expected) score = 1 / (1 + std::exp(-score));
  EXPECT_TRUE(
      MlNode("TreeEnsemble", {float_tensor({9, 4}, x)}, changed(forest.positional(), {{"post_transform", 2}}))
          .gives({float_tensor({9, 3}, expected)}));
}

TEST(Trees, ClassifiersNameTheFirstTopClass) {
  RandomForest forest(5, 9, false);
  const Numbers x = forest.samples(60), scores = forest.predict(x, 1);
  const Shape classes{7, -1, 4};
  std::vector<std::int64_t> labels;
  for (auto at = scores.begin(); at != scores.end(); at += 3)
    labels.push_back(classes[std::max_element(at, at + 3) - at]);
  const auto attrs = changed(forest.named("class_"), {{"classlabels_int64s", classes}});
  const Tensor input = float_tensor({60, 4}, x);
  EXPECT_TRUE(
      MlNode("TreeEnsembleClassifier", {input}, attrs).gives({list(labels), float_tensor({60, 3}, scores)}));
  EXPECT_TRUE(MlNode("TreeEnsembleClassifier", {input}, attrs, {"label"}).gives({list(labels)}));
  EXPECT_TRUE(
      MlNode("TreeEnsembleClassifier", {floats({0, 4}, {})}, attrs).gives({list({}), floats({0, 3}, {})}));
}

TEST(Trees, ThreadsShareSamplesOrTreesAndAllocateNothing) {
  RandomForest forest(2, 900, true);
  for (const Index count : {1, 7, 70}) {
    const Numbers x = forest.samples(count);
    const MlNode node("TreeEnsemble", {Tensor::own({count, 4}, x)}, forest.positional());
    Session session = checked(checked(node.model().plan({.threads = 3})).session());
    EXPECT_TRUE(
        agree(checked(session.run(node.net.samples()))[0], Tensor::own({count, 3}, forest.predict(x, 1)), 0));
    const std::size_t before = allocation_count();
    EXPECT_TRUE(session.run(node.net.samples()));
    EXPECT_EQ(allocation_count(), before);
  }
}

TEST(Trees, OneScoreServesTwoClasses) {
  const auto gives = [](const Numbers& weights, const std::vector<Attr>& changes, const Numbers& scores) {
    return MlNode("TreeEnsembleClassifier", {either_side()},
                  stump("class_", weights, changed({{"classlabels_int64s", Shape{5, 9}}}, changes)))
        .gives({list({5, 9}), float_tensor({2, 2}, scores)});
  };
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  EXPECT_TRUE(gives({0.5, 0.7}, {}, {0.5, 0.5, 0.3, 0.7}));
  EXPECT_TRUE(gives({-1, 0.25}, {}, {1, -1, -0.25, 0.25}));
  EXPECT_TRUE(gives({0.1, 0.5}, {{"class_ids", Shape{1, 1}}, float_list("base_values", {0.2})},
                    {0.7, 0.3, 0.3, 0.7}));
  EXPECT_TRUE(gives({1, 2.25}, {{"post_transform", "LOGISTIC"}, float_list("base_values", {-2})},
                    {sigmoid(1), sigmoid(-1), sigmoid(-0.25), sigmoid(0.25)}));
  EXPECT_TRUE(gives({0.8, 0.7}, {{"class_ids", Shape{0, 1}}}, {0.8, 0, 0, 0.7}));
  // Five of ten trees agree, which is a tie.
  EXPECT_TRUE(gives({0.1, 0.1, 0.1, 0.1, 0.1, 1},
                    {{"class_treeids", Shape(6, 0)},
                     {"class_ids", Shape(6, 0)},
                     {"class_nodeids", Shape{1, 1, 1, 1, 1, 2}}},
                    {0.5, 0.5, 0, 1}));
}

TEST(Trees, CompareAndSumInFloat64) {
  const auto exact = [](const Numbers& values) { return typed(DataType::float64, values); };
  const auto attrs = stump("target_", {},
                           {float_list("nodes_values", {}),
                            {"nodes_values_as_tensor", exact({0x1p24, 0, 0})},
                            {"target_weights_as_tensor", exact({1e10 + 1, 1e10 + 2})},
                            {"base_values_as_tensor", exact({-1e10})}});
  for (const Tensor& x :
       {Tensor::own({2, 1}, Numbers{0x1p24, 0x1p24 + 1e-6}), integers({2, 1}, {1 << 24, (1 << 24) + 1})}) {
    EXPECT_TRUE(MlNode("TreeEnsembleRegressor", {x}, attrs).gives({floats({2, 1}, {1, 2})}, 0));
  }
  constexpr std::size_t votes = 20'000;
  const auto many = stump("target_", Numbers(votes, 0.1),
                          {{"target_treeids", Shape(votes, 0)},
                           {"target_ids", Shape(votes, 0)},
                           {"target_nodeids", Shape(votes, 1)}});
  EXPECT_TRUE(MlNode("TreeEnsembleRegressor", {row({0})}, many).gives({floats({1, 1}, {2000})}, 1e-7));
}

TEST(Trees, MayBeDeepAndShareNodes) {
  constexpr Index depth = 30'000;
  Shape ids(depth), next(depth);
  std::iota(ids.begin(), ids.end(), 0);
  std::iota(next.begin(), next.end(), 1);
  Names modes(depth, "BRANCH_LT");
  modes.back() = "LEAF";
  const auto attrs = stump("target_", {1, 2},
                           {{"nodes_treeids", Shape(depth, 0)},
                            {"nodes_nodeids", ids},
                            {"nodes_featureids", Shape(depth, 0)},
                            {"nodes_truenodeids", next},
                            {"nodes_falsenodeids", next},
                            float_list("nodes_values", Numbers(depth, 0.5)),
                            string_list("nodes_modes", modes),
                            {"target_nodeids", Shape(2, depth - 1)}});
  EXPECT_TRUE(MlNode("TreeEnsembleRegressor", {either_side()}, attrs).gives({floats({2, 1}, {3, 3})}));
}

TEST(Trees, MalformedOnesAreRefused) {
  const std::vector<std::pair<Attr, const char*>> named{
      {{"nodes_truenodeids", Shape{0, 0, 0}}, "cycle"},
      {{"nodes_falsenodeids", Shape{7, 0, 0}}, "tree 0 has no node 7"},
      {{"nodes_nodeids", Shape{0, 1, 1}}, "two nodes with the id 1"},
      {{"nodes_treeids", Shape{0, 0}}, "'nodes_treeids' has 2 values, but needs 3"},
      {{"nodes_featureids", Shape{1, 0, 0}}, "reads feature 1"},
      {{"nodes_featureids", Shape{-1, 0, 0}}, "'nodes_featureids'"},
      {{"nodes_missing_value_tracks_true", Shape{1}}, "'nodes_missing_value_tracks_true'"},
      {string_list("nodes_modes", {"BRANCH", "LEAF", "LEAF"}), "'BRANCH'"},
      {{"nodes_modes", Shape{0, 0, 0}}, "list of strings"},
      {float_list("target_ids", {0, 0}), "integers"},
      {{"target_ids", Shape{0, 1}}, "'target_ids' holds 1"},
      {{"target_treeids", Shape{0, 3}}, "tree 3 has no node 2"},
      {{"target_weights_as_tensor", row({1, 2})}, "exclude each other"},
      {float_list("base_values", {1, 2}), "'base_values'"},
      {{"n_targets", 0}, "at least one target"},
      {{"aggregate_function", "MEDIAN"}, "'MEDIAN'"},
      {{"depth", 1}, "'depth'"},
  };
  for (const auto& [change, cause] : named) {
    EXPECT_TRUE(
        MlNode("TreeEnsembleRegressor", {either_side()}, stump("target_", {1, 2}, {change})).refuses(cause));
  }

  const auto mode = [](std::uint8_t code) {
    return Attr("nodes_modes", typed(DataType::uint8, std::vector{code}));
  };
  const std::vector<Attr> valid{{"tree_roots", Shape{0}},        {"nodes_featureids", Shape{0}},
                                {"nodes_splits", row({0.5})},    mode(0),
                                {"nodes_truenodeids", Shape{0}}, {"nodes_falsenodeids", Shape{1}},
                                {"nodes_trueleafs", Shape{1}},   {"nodes_falseleafs", Shape{1}},
                                {"leaf_targetids", Shape{0, 0}}, {"leaf_weights", row({1, 2})}};
  EXPECT_TRUE(MlNode("TreeEnsemble", {either_side()}, valid).gives({floats({2, 1}, {1, 2})}));
  const std::vector<std::pair<Attr, const char*>> positional{
      {{"nodes_trueleafs", Shape{0}}, "cycle"},
      {{"nodes_falseleafs", Shape{0}}, "'nodes_falsenodeids' holds 1"},
      {{"nodes_truenodeids", Shape{2}}, "'nodes_truenodeids' holds 2"},
      {{"tree_roots", Shape{1}}, "'tree_roots'"},
      {{"leaf_targetids", Shape{0, -1}}, "'leaf_targetids'"},
      {mode(7), "'nodes_modes'"},
      {mode(6), "too few sets"},
      {{"membership_values", row({1, NAN})}, "too many sets"},
      {{"post_transform", 5}, "'post_transform'"},
  };
  for (const auto& [change, cause] : positional) {
    EXPECT_TRUE(MlNode("TreeEnsemble", {either_side()}, changed(valid, {change})).refuses(cause));
  }
}

}  // namespace
}  // namespace tilefold::test
