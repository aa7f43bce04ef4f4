// d / sqrt(mean(d²) + epsilon) is an RMS normalisation of d, and a layer normalisation where d = x - mean(x).
#include <algorithm>

#include "ops/internal.hpp"
#include "passes/discontinuities.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

struct RowMean {
  ValueId of;
  Index axis;  ///< the first that is averaged; all later ones are too
};

class NormalizationFuser : Patterns {
 public:
  explicit NormalizationFuser(Graph& graph) : Patterns(graph), fragile_(find_fragile_values(graph)) {}

  void visit(Node& node) {
    // The kernel multiplies by the reciprocal.
    if (is_step(node, BinaryOp::divide) && !fragile_[node.outputs[0]])
      fuse(node, node.inputs[0], node.inputs[1]);
    if (!is_step(node, BinaryOp::multiply) && !is_step(node, BinaryOp::add)) return;
    for (const auto& [a, b] : either_order(node)) {
      if (absorb(node, a, b)) return;
      const Node* inverse = is_step(node, BinaryOp::multiply) ? sole_step(b, BinaryOp::divide) : nullptr;
      if (inverse != nullptr && scalar(inverse->inputs[0]) == 1 && fuse(node, a, inverse->inputs[1])) return;
    }
  }

 private:
  [[nodiscard]] std::optional<RowMean> row_mean(ValueId id) const {
    const Node* mean = producer(id, "ReduceMean");
    if (mean == nullptr || shape(id).size() != shape(mean->inputs[0]).size()) return {};
    const auto first = std::ranges::mismatch(shape(id), shape(mean->inputs[0])).in1;
    if (first == shape(id).end() ||
        !std::all_of(first, shape(id).end(), [](Index size) { return size == 1; }))
      return {};
    return RowMean{mean->inputs[0], first - shape(id).begin()};
  }

  /// The x of x - mean(x).
  [[nodiscard]] std::optional<ValueId> uncentred(ValueId id, Index axis) const {
    const Node* difference = producer(id);
    if (difference == nullptr || !is_step(*difference, BinaryOp::subtract)) return {};
    const std::optional<RowMean> mean = row_mean(difference->inputs[1]);
    if (!mean || mean->of != difference->inputs[0] || mean->axis != axis) return {};
    return mean->of;
  }

  bool fuse(Node& node, ValueId d, ValueId deviation) {
    const Node* root = sole_step(deviation);
    if (root == nullptr || root->formula[0].activation.kind != Activation::Kind::sqrt) return false;
    const Node* sum = sole_step(root->inputs[0], BinaryOp::add);
    if (sum == nullptr || shape(d) != shape(node.outputs[0])) return false;
    for (const auto& [variance, small] : either_order(*sum)) {
      const std::optional<double> epsilon = scalar(small);
      const std::optional<RowMean> mean = sole_producer(variance) ? row_mean(variance) : std::nullopt;
      const Node* square = mean ? sole_step(mean->of, BinaryOp::multiply) : nullptr;
      if (!epsilon || square == nullptr || square->inputs[0] != square->inputs[1]) continue;
      const std::optional<ValueId> x = uncentred(d, mean->axis);
      // Some exporters subtract the mean twice over.
      if (square->inputs[0] != d && (!x || uncentred(square->inputs[0], mean->axis) != x)) continue;
      make_internal(node, x ? "LayerNormalization" : "RMSNormalization", {x.value_or(d), no_value, no_value},
                    NormalizationParameters{mean->axis, static_cast<float>(*epsilon)});
      return true;
    }
    return false;
  }

  /// Takes a gain, and then a bias, into a normalisation made here.
  bool absorb(Node& node, ValueId normalized, ValueId parameter) {
    Node* found = sole_producer(normalized);
    if (found == nullptr || !std::any_cast<NormalizationParameters>(&found->parameters)) return false;
    const std::size_t slot = is_step(node, BinaryOp::multiply) ? 1 : 2;
    if (found->inputs[slot] != no_value || found->inputs[2] != no_value || !value(parameter).constant ||
        shape(normalized) != shape(node.outputs[0])) {
      return false;
    }
    found->inputs[slot] = parameter;
    take_place_of(node, *found);
    return true;
  }

  std::vector<bool> fragile_;
};

}  // namespace

void fuse_normalizations(Graph& graph) { fuse_with<NormalizationFuser>(graph); }

}  // namespace tilefold
