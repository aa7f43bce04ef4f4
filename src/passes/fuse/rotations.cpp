// x * cos + concat(-(second half of x), first half of x) * sin is a rotary embedding.
#include <algorithm>

#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

class RotationFuser : Patterns {
 public:
  using Patterns::Patterns;

  void visit(Node& node) const {
    if (!is_step(node, BinaryOp::add) || shape(node.outputs[0]).size() != 4) return;
    for (const auto& [first, second] : either_order(node)) {
      const Node* straight = sole_step(first, BinaryOp::multiply);
      const Node* crossed = sole_step(second, BinaryOp::multiply);
      if (straight == nullptr || crossed == nullptr) return;
      for (const auto& [x, cos] : either_order(*straight)) {
        for (const auto& [turned, sin] : either_order(*crossed)) {
          if (shape(x) != shape(node.outputs[0]) || !is_quarter_turn(turned, x)) continue;
          make_internal(node, "RotaryEmbedding", {x, cos, sin});
          node.traits.layout = Layout::strided;
          return;
        }
      }
    }
  }

 private:
  [[nodiscard]] bool is_half(ValueId id, ValueId x, Index which) const {
    const Node* slice = producer(id);
    if (!kind_of<kind::Views>(slice) || slice->inputs[0] != x) return false;
    const auto output = std::ranges::find(slice->outputs, id) - slice->outputs.begin();
    const View& view = kind_of<kind::Views>(slice)->outputs[static_cast<std::size_t>(output)];
    Shape half = shape(x);
    half[3] /= 2;
    return shape(id) == half && view.shape == half && view.strides == value(x).strides &&
           view.offset == which * half[3];
  }

  [[nodiscard]] bool is_quarter_turn(ValueId id, ValueId x) const {
    const Node* join = sole_producer(id);
    if (!kind_of<kind::Concat>(join) || join->inputs.size() != 2 || shape(id) != shape(x)) return false;
    const Node* negation = sole_step(join->inputs[0], BinaryOp::multiply);
    return negation != nullptr && scalar(negation->inputs[1]) == -1 && is_half(negation->inputs[0], x, 1) &&
           is_half(join->inputs[1], x, 0);
  }
};

}  // namespace

void fuse_rotations(Graph& graph) { fuse_with<RotationFuser>(graph); }

}  // namespace tilefold
