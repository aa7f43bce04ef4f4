// NonMaxSuppression. The number of boxes that it keeps depends on data, so it runs while it is prepared.
#include <algorithm>
#include <array>
#include <cmath>

#include "ops/engines/ordering.hpp"
#include "ops/engines/staging.hpp"
#include "ops/environment.hpp"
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

/// The largest float that is not above x, so that floats compare with it as they would with x.
float float_below(double x) {
  const auto nearest = static_cast<float>(x);
  return nearest > x ? std::nextafter(nearest, -INFINITY) : nearest;
}

/// The boxes that are kept, side by side in groups, so that the compiler compares several at once.
class KeptBoxes {
 public:
  void clear() { groups_.clear(); }

  /// Spare places hold empty boxes, which overlap nothing.
  void add(const Box& box, std::size_t number) {
    if (number % Group::size == 0) groups_.emplace_back();
    Group& group = groups_.back();
    const std::size_t i = number % Group::size;
    group.top[i] = box.top;
    group.left[i] = box.left;
    group.bottom[i] = box.bottom;
    group.right[i] = box.right;
    group.area[i] = box.area();
  }

  /// Whether the intersection over union with any is above the limit, which is not negative.
  [[nodiscard]] bool overlap(const Box& box, float limit) const {
    const float area = box.area();
    for (const Group& group : groups_) {
      int found = 0;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Group::size; ++i) {
        const float height = least(box.bottom, group.bottom[i]) - most(box.top, group.top[i]);
        const float width = least(box.right, group.right[i]) - most(box.left, group.left[i]);
        const float shared = height * width;
        found |= -int{least(height, width) > 0} & -int{shared / (area + group.area[i] - shared) > limit};
      }
      if (found != 0) return true;
    }
    return false;
  }

 private:
  struct Group {
    static constexpr std::size_t size = 16;
    std::array<float, size> top, left, bottom, right, area;
  };

  // Not std::min and std::max, whose references keep a loop from being vectorised.
  static float least(float a, float b) { return a < b ? a : b; }
  static float most(float a, float b) { return a > b ? a : b; }

  std::vector<Group> groups_;
};

/// Keeps its memory from one class of boxes to the next.
class Suppression {
 public:
  Suppression(const KernelTable& kernels, const Rules& rules, Index count)
      : kernels_(kernels), rules_(rules), count_(count) {}

  /// Calls `keep` on the position of each box that is chosen.
  void choose(const float* boxes, const float* scores, FunctionRef<void(Index)> keep) {
    const float limit = float_below(rules_.most_overlap);
    kept_.clear();
    std::size_t count = 0;
    for (const Ranked& candidate : rank_candidates(scores)) {
      if (!(static_cast<double>(count) < rules_.most_boxes)) return;
      const Box box = box_from(boxes + 4 * candidate.position, rules_.centred);
      if (kept_.overlap(box, limit)) continue;
      kept_.add(box, count++);
      keep(candidate.position);
    }
  }

 private:
  /// The best first. Ties go to the lower position.
  std::span<const Ranked> rank_candidates(const float* scores) {
    constexpr Index stretch = 2048;
    const float bound = rules_.score_to_beat ? float_below(*rules_.score_to_beat) : NAN;  // which all pass
    candidates_.clear();
    for_each_block({0, count_}, stretch, [&](Range block) {
      std::int32_t found[stretch];
      const Index count = kernels_.arrays.find_above(scores + block.begin, block.size(), 1, bound, found);
      for (Index i = 0; i < count; ++i) {
        const float score = scores[block.begin + found[i]];
        if (rules_.score_to_beat ? score > bound : !std::isnan(score))
          candidates_.push_back({~key_of(score), block.begin + found[i]});
      }
    });
    const std::size_t count = candidates_.size();
    candidates_.resize(2 * count);
    sort_ranked(candidates_.data(), static_cast<Index>(count), candidates_.data() + count);
    return {candidates_.data(), count};
  }

  const KernelTable& kernels_;
  const Rules& rules_;
  Index count_;
  std::vector<Ranked> candidates_;
  KeptBoxes kept_;
};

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

  Suppression suppression(*op.environment().backend().kernels, rules, count);
  std::vector<std::int64_t> rows;
  for (Index line = 0; count > 0 && line < shape[0] * shape[1]; ++line) {
    const Index image = line / shape[1];
    suppression.choose(boxes + image * count * 4, scores + line * count,
                       [&](Index box) { rows.insert(rows.end(), {image, line % shape[1], box}); });
  }
  const Index kept = std::ssize(rows) / 3;
  op.set_constant(Tensor::own({kept, 3}, std::move(rows)));
  return {};
}

}  // namespace tilefold::ops
