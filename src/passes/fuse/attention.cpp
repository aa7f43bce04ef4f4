// Works back from a MatMul through a softmax, masks and scales to another MatMul.
#include <algorithm>
#include <cmath>

#include "ops/internal.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

/// No exporter chains more steps of one kind. The limit keeps the pass linear.
constexpr int longest_run = 4;

struct Mask {
  ValueId value;
  AttentionParameters::Mask use{};
};

struct Scores {
  ValueId queries;
  ValueId keys;
  bool keys_are_transposed;
  double scale;
  double softcap = 0;
  std::vector<Mask> masks{};
  /// Where the scores have three axes and are masked in four: the first of those.
  std::optional<Index> batch{};
};

Shape with_last_two_swapped(Shape shape) {
  std::swap(shape.back(), shape[shape.size() - 2]);
  return shape;
}

class AttentionFuser : Patterns {
 public:
  using Patterns::Patterns;

  void visit(Node& node) const {
    if (node.deferred || !node.domain.empty()) return;
    if (node.op == "MatMul") fuse(node);
    // A KV cache holds the repeated heads, so a node that has one must keep them.
    const auto is_absent = [](ValueId id) { return id == no_value; };
    if (node.op == "Attention" && node.inputs.size() <= 4 && !node.internal &&
        std::all_of(node.outputs.begin() + 1, node.outputs.end(), is_absent)) {
      share_heads(node.inputs[1], node.inputs[2]);
    }
  }

 private:
  void fuse(Node& node) const {
    const ValueId weights = without_nan_guard(node.inputs[0]);
    const bool replaces_nan = weights != node.inputs[0];
    const Node* softmax = producer(weights);
    if (!kind_of<kind::LastAxisSoftmax>(softmax) || uses(weights) != (replaces_nan ? 2 : 1)) return;
    std::optional<Scores> scores = find_scores(softmax->inputs[0], longest_run);
    if (!scores) scores = find_split_scores(softmax->inputs[0]);
    if (!scores) scores = find_scores(without_round_trip(softmax->inputs[0]), longest_run);
    if (!scores) return;

    const ValueId queries = unscaled(scores->queries, scores->scale);
    ValueId keys = unscaled(scores->keys, scores->scale);
    ValueId values = node.inputs[1];
    if (!are_heads(queries, keys, values) || (scores->batch && shape(keys)[0] != shape(queries)[0])) return;
    const std::optional<ValueId> plain = scores->keys_are_transposed ? untransposed(keys) : keys;
    if (plain) {
      keys = unscaled(*plain, scores->scale);
      share_heads(keys, values);
    }
    if (!std::isnormal(static_cast<float>(scores->scale))) return;

    std::vector<ValueId> inputs{queries, keys, values};
    AttentionParameters parameters{static_cast<float>(scores->scale), static_cast<float>(scores->softcap),
                                   !plain, replaces_nan};
    parameters.batch = scores->batch.value_or(1);
    for (const Mask& mask : scores->masks) {
      inputs.push_back(mask.value);
      parameters.masks.push_back(mask.use);
    }
    make_internal(node, "Attention", std::move(inputs), std::move(parameters));
    node.traits.layout = Layout::strided;
    if (shape(queries).size() == 4) node.traits.output_order = heads_within_positions();
  }

  /// The x of Where(IsNaN(x), 0, x), with which PyTorch clears rows that are wholly masked.
  [[nodiscard]] ValueId without_nan_guard(ValueId id) const {
    const Node* choice = sole_producer(id, "Where");
    const Node* test = choice != nullptr ? sole_producer(choice->inputs[0], "IsNaN") : nullptr;
    const bool guards = test != nullptr && test->inputs[0] == choice->inputs[2] &&
                        scalar(choice->inputs[1]) == 0 && shape(test->inputs[0]) == shape(id);
    return guards ? test->inputs[0] : id;
  }

  /// Looks back through products with scalars, and gathers them in `scale`.
  ValueId unscaled(ValueId id, double& scale) const {
    for (int step = 0; step < longest_run; ++step) {
      const Node* node = sole_step(id);
      const bool multiplies = node != nullptr && is_step(*node, BinaryOp::multiply);
      if (node == nullptr || (!multiplies && !is_step(*node, BinaryOp::divide))) break;
      const auto [rest, factor] = either_order(*node)[multiplies && scalar(node->inputs[0]) ? 1 : 0];
      const std::optional<double> number = scalar(factor);
      if (!number || shape(rest) != shape(id)) break;
      scale *= multiplies ? *number : 1 / *number;
      id = rest;
    }
    return id;
  }

  [[nodiscard]] std::optional<Scores> find_scores(ValueId id, int most_masks) const {
    double scale = 1;
    double softcap = 0;
    ValueId source = unscaled(id, scale);
    if (const Node* cap = sole_step(source); cap != nullptr && scale > 0 &&
                                             std::isnormal(static_cast<float>(scale)) &&
                                             cap->formula[0].activation.kind == Activation::Kind::tanh) {
      softcap = scale;
      source = unscaled(cap->inputs[0], scale);
    }
    const Node* node = sole_producer(source);
    if (const auto* product = kind_of<kind::MatMul>(node))
      return Scores{node->inputs[0], node->inputs[1], !product->transposes_b, scale * product->scale,
                    softcap};
    for (const auto& [rest, mask] : masks_of(id)) {
      if (most_masks == 0 || shape(rest) != shape(id)) continue;
      if (std::optional<Scores> scores = find_scores(rest, most_masks - 1)) {
        scores->masks.push_back(mask);
        return scores;
      }
    }
    return {};
  }

  /// Looks back through reshapes that end where they began, as they do around a mask of zeros that has been
  /// dropped.
  [[nodiscard]] ValueId without_round_trip(ValueId id) const {
    ValueId found = id;
    std::optional<ValueId> next = id;
    for (int step = 0; step < longest_run && next && uses(*next) == 1; ++step, next = before_reshape(*next)) {
      if (shape(*next) == shape(id)) found = *next;
    }
    return found;
  }

  /// DETR and BART join the batch and the heads in one axis, and split it only to apply a mask.
  [[nodiscard]] std::optional<Scores> find_split_scores(ValueId id) const {
    const auto sole_source = [&](ValueId reshaped) {
      return uses(reshaped) == 1 ? before_reshape(reshaped) : std::nullopt;
    };
    const Shape& joined = shape(id);
    const std::optional<ValueId> masked =
        joined.size() == 3 && value(id).count() > 0 ? sole_source(id) : std::nullopt;
    if (!masked) return {};
    const Shape& split = shape(*masked);
    if (split.size() != 4 || split[2] != joined[1] || split[3] != joined[2]) return {};
    for (const auto& [rest, mask] : masks_of(*masked)) {
      const std::optional<ValueId> source = shape(rest) == split ? sole_source(rest) : std::nullopt;
      std::optional<Scores> scores =
          source && shape(*source) == joined ? find_scores(*source, 0) : std::nullopt;
      if (!scores || shape(scores->queries).size() != 3) continue;
      scores->masks.push_back(mask);
      scores->batch = split[0];
      return scores;
    }
    return {};
  }

  /// Each way to split masked scores into the scores and their mask.
  [[nodiscard]] std::vector<std::pair<ValueId, Mask>> masks_of(ValueId id) const {
    if (const Node* sum = sole_step(id, BinaryOp::add))
      return {{sum->inputs[0], {sum->inputs[1]}}, {sum->inputs[1], {sum->inputs[0]}}};
    const Node* choice = sole_producer(id, "Where");
    if (choice == nullptr) return {};
    for (const bool keep : {true, false}) {
      if (const std::optional<double> fill = scalar(choice->inputs[keep ? 2 : 1]))
        return {{choice->inputs[keep ? 1 : 2], {choice->inputs[0], {keep, static_cast<float>(*fill)}}}};
    }
    return {};
  }

  /// Constant keys or values are weights, which a plain MatMul packs ahead of time.
  [[nodiscard]] bool are_heads(ValueId queries, ValueId keys, ValueId values) const {
    const Shape& q = shape(queries);
    const Shape& k = shape(keys);
    const Shape& v = shape(values);
    const std::size_t rank = q.size();
    if (rank < 2 || rank > 4 || k.size() != rank || v.size() != rank) return false;
    if (value(keys).constant || value(values).constant || value(keys).count() == 0) return false;
    return std::equal(k.begin(), k.end() - 2, v.begin()) && (rank < 4 || q[0] == k[0]) &&
           (rank < 3 || q[rank - 3] == k[rank - 3] || k[rank - 3] == 1);
  }

  /// Looks back through reshapes for a value that passes the test.
  [[nodiscard]] std::optional<ValueId> find_reshaped(ValueId id, FunctionRef<bool(ValueId)> test) const {
    std::optional<ValueId> next = id;
    for (int step = 0; next && step < longest_run; ++step, next = before_reshape(*next)) {
      if (test(*next)) return next;
    }
    return {};
  }

  /// The value whose matrices are the transposes of these.
  [[nodiscard]] std::optional<ValueId> untransposed(ValueId id) const {
    const auto transposes = [&](ValueId candidate) {
      const Node* node = producer(candidate, "Transpose");
      const Shape& sizes = shape(candidate);
      if (node == nullptr || sizes.size() < 2 ||
          !std::equal(sizes.end() - 2, sizes.end(), shape(id).end() - 2))
        return false;
      const View& view = kind_of<kind::Views>(node)->outputs[0];
      return is_planar({with_last_two_swapped(view.shape), with_last_two_swapped(view.strides)});
    };
    const std::optional<ValueId> result = find_reshaped(id, transposes);
    if (!result) return {};
    const Shape wanted = with_last_two_swapped(shape(id));
    return find_reshaped(producer(*result)->inputs[0], [&](ValueId x) { return shape(x) == wanted; });
  }

  /// The input of a decomposed repeat_kv, which repeats each head several times in a row.
  [[nodiscard]] std::optional<ValueId> unrepeated(ValueId id) const {
    const Shape& all = shape(id);
    const auto expanded = find_reshaped(id, [&](ValueId x) { return producer(x, "Expand") != nullptr; });
    if (!expanded || all.size() != 4 || shape(*expanded).size() != 5 || value(id).count() == 0) return {};
    const ValueId source = producer(*expanded)->inputs[0];
    const Index heads = shape(*expanded)[1];
    if (shape(*expanded) != Shape{all[0], heads, all[1] / heads, all[2], all[3]} ||
        shape(source) != Shape{all[0], heads, 1, all[2], all[3]}) {
      return {};
    }
    return find_reshaped(source, [&](ValueId x) { return shape(x) == Shape{all[0], heads, all[2], all[3]}; });
  }

  /// Grouped-query attention reads the shared heads in place, with no repeated copies.
  void share_heads(ValueId& keys, ValueId& values) const {
    const std::optional<ValueId> fewer_keys = unrepeated(keys);
    const std::optional<ValueId> fewer_values = unrepeated(values);
    if (!fewer_keys || !fewer_values || shape(*fewer_keys)[1] != shape(*fewer_values)[1]) return;
    keys = *fewer_keys;
    values = *fewer_values;
  }
};

}  // namespace

void fuse_attention(Graph& graph) { fuse_with<AttentionFuser>(graph); }

}  // namespace tilefold
