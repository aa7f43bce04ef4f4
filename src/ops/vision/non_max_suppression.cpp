// NonMaxSuppression. The number of boxes that it keeps depends on data, so it runs while it is prepared.
#include <algorithm>
#include <cmath>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

struct Box {
  float top, left, bottom, right;

  [[nodiscard]] float area() const { return (bottom - top) * (right - left); }
};

struct Rules {
  bool centred;
  double most_boxes;
  double most_overlap;
  std::optional<double> score_to_beat;
};

Box box_from(const float* v, bool centred) {
  if (centred) return {v[1] - v[3] / 2, v[0] - v[2] / 2, v[1] + v[3] / 2, v[0] + v[2] / 2};
  return {std::min(v[0], v[2]), std::min(v[1], v[3]), std::max(v[0], v[2]), std::max(v[1], v[3])};
}

/// Intersection over union.
float overlap(const Box& a, const Box& b) {
  const Box shared{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                   std::min(a.right, b.right)};
  if (shared.bottom <= shared.top || shared.right <= shared.left) return 0;
  return shared.area() / (a.area() + b.area() - shared.area());
}

/// A heap, as most candidates are never reached.
std::vector<Index> choose(const Rules& rules, const float* boxes, const float* scores, Index count) {
  std::vector<Index> candidates;
  for (Index i = 0; i < count; ++i) {
    if (rules.score_to_beat ? scores[i] > *rules.score_to_beat : !std::isnan(scores[i]))
      candidates.push_back(i);
  }
  const auto is_worse = [&](Index a, Index b) {
    return scores[a] != scores[b] ? scores[a] < scores[b] : a > b;
  };
  std::ranges::make_heap(candidates, is_worse);
  std::vector<Index> chosen;
  std::vector<Box> kept;
  for (; !candidates.empty() && static_cast<double>(kept.size()) < rules.most_boxes; candidates.pop_back()) {
    std::ranges::pop_heap(candidates, is_worse);
    const Box box = box_from(boxes + 4 * candidates.back(), rules.centred);
    if (std::ranges::any_of(kept, [&](const Box& other) { return overlap(box, other) > rules.most_overlap; }))
      continue;
    kept.push_back(box);
    chosen.push_back(candidates.back());
  }
  return chosen;
}

std::optional<double> setting(const OpContext& op, std::size_t index) {
  if (!op.has_input(index) || op.input(index).count() == 0) return {};
  scalar_input(op, index);
  return op.constant_reals(index)[0];
}

}  // namespace

Kernel non_max_suppression(OpContext& op) {
  require_rank(op.float_input(1), 3, 3);
  const Shape& shape = op.input(1).shape;
  const Index count = shape[2];
  require_shape(op.float_input(0), {shape[0], count, 4});
  const Rules rules{op.flag("center_point_box"), setting(op, 2).value_or(0), setting(op, 3).value_or(0),
                    setting(op, 4)};
  require(rules.most_overlap >= 0 && rules.most_overlap <= 1, "'iou_threshold' must lie between 0 and 1");
  const float* boxes = op.constant(0).values<float>().data();
  const float* scores = op.constant(1).values<float>().data();

  std::vector<std::int64_t> rows;
  for (Index line = 0; count > 0 && line < shape[0] * shape[1]; ++line) {
    const Index image = line / shape[1];
    for (const Index box : choose(rules, boxes + image * count * 4, scores + line * count, count)) {
      rows.insert(rows.end(), {image, line % shape[1], box});
    }
  }
  const Index kept = std::ssize(rows) / 3;
  op.set_constant(Tensor::own({kept, 3}, std::move(rows)));
  return {};
}

}  // namespace tilefold::ops
