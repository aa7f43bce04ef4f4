// InstanceNormalization and GroupNormalization, in any layout.
#include "ops/normalization/group_normalization.hpp"

#include <algorithm>
#include <cmath>

#include "ops/engines/line_formula.hpp"
#include "ops/engines/plain_fold.hpp"
#include "ops/internal.hpp"
#include "ops/normalization/moments.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

/// The totals are the mean, and the sum of the squared deviations from it.
class MomentFold final : public Fold {
 public:
  /// Squares are taken about the part's own mean, or a large mean would swamp them. The rounding error of
  /// that mean, which in a nearly flat line rivals the deviations, is their own mean.
  void measure(const Part& part, const Totals& totals) const override {
    float centres[Part::most_lines];
    float sums[Part::most_lines];
    float squares[Part::most_lines];
    const Sheet sheet = part.sheet();
    const double share = 1 / static_cast<double>(part.length);
    sum_lines(part.kernels, sheet, centres);
    for (Index i = 0; i < part.lines; ++i) centres[i] *= static_cast<float>(share);
    part.kernels.arrays.sum_pairs(SumPair::deviations, sheet, centres, sums, squares);
    for (Index i = 0; i < part.lines; ++i) {
      const double error = sums[i] * share;
      totals.values()[i] = centres[i] + error;
      totals.second[i] = squares[i] - sums[i] * error;
    }
  }

  /// Chan's formula.
  void merge(const Totals& totals, const Totals& later) const override {
    const double share = static_cast<double>(later.terms) / static_cast<double>(totals.terms + later.terms);
    const double weight = share * static_cast<double>(totals.terms);
    for (Index i = 0; i < totals.lines; ++i) {
      const double gap = later.values()[i] - totals.values()[i];
      totals.values()[i] += gap * share;
      totals.second[i] += later.second[i] + gap * gap * weight;
    }
  }
};

/// Finds the terms of (x - mean) * factor + shift for each channel of each image, or of the whole batch.
class GroupMoments {
 public:
  GroupMoments(OpContext& op, Index groups, double epsilon, bool over_batch)
      : terms_(planar_view(without_axes(op.input(0).shape, axes_of(op, over_batch)))),
        group_size_(terms_.shape[1] / groups),
        epsilon_(epsilon),
        pixels_(op.input(0).count() / terms_.count()),
        gains_(op, 1),
        biases_(op, 2),
        reducer_(op, axes_of(op, over_batch), terms_.strides, 0.5),
        moments_(op, 2 * terms_.count()) {}

  /// How each term lies.
  [[nodiscard]] const View& terms() const { return terms_; }

  void measure(const RunContext& run, float* means, float* factors, float* shifts) const {
    const Index count = terms_.count();
    double* centres = moments_.data(run);
    double* squares = centres + count;
    reducer_.run(run, MomentFold(), [&](const Totals& totals, Index offset, Index step) {
      for (Index i = 0; i < totals.lines; ++i, offset += step) {
        centres[offset] = totals.values()[i];
        squares[offset] = totals.second[i];
      }
    });
    const Index channels = terms_.shape[1];
    const double* gains = gains_.read(run);
    const double* biases = biases_.read(run);
    for_each_block({0, count}, group_size_, [&](Range group) {
      Totals totals{centres + group.begin, squares + group.begin, 1, pixels_};
      for (Index i = group.begin + 1; i < group.end; ++i, totals.terms += pixels_)
        MomentFold().merge(totals, {centres + i, squares + i, 1, pixels_});
      const double mean = centres[group.begin];
      const double variance = std::max(squares[group.begin], 0.0) / static_cast<double>(totals.terms);
      const double scale = 1 / std::sqrt(variance + epsilon_);
      for (Index i = group.begin, channel = i % channels; i < group.end; ++i, ++channel) {
        const Index own = gains_.count == channels ? channel : channel / group_size_;
        means[i] = static_cast<float>(mean);
        factors[i] = static_cast<float>(gains[own] * scale);
        shifts[i] = static_cast<float>(biases[own]);
      }
    });
  }

 private:
  /// A list, with any stride.
  struct List {
    List(OpContext& op, std::size_t index)
        : input(index),
          type(op.input(index).type),
          count(op.input(index).count()),
          stride(op.input(index).rank() == 1 ? op.input(index).strides[0] : 1),
          copy(op, count) {}

    [[nodiscard]] const double* read(const RunContext& run) const {
      widen<double>(type, run.inputs[input], stride, {copy.data(run), static_cast<std::size_t>(count)});
      return copy.data(run);
    }

    std::size_t input;
    DataType type;
    Index count;
    Index stride;
    Scratch<double> copy;
  };

  static AxisOrder axes_of(const OpContext& op, bool over_batch) {
    AxisOrder axes = planar_order(op.input(0).rank());
    axes.erase(axes.begin() + (over_batch ? 1 : 0), axes.begin() + 2);
    return axes;
  }

  View terms_;
  Index group_size_;
  double epsilon_;
  Index pixels_;  ///< for each term
  List gains_;
  List biases_;
  Reducer reducer_;
  Scratch<double> moments_;
};

Kernel normalize_floats(OpContext& op, Index groups, double epsilon, bool over_batch) {
  const GroupMoments moments(op, groups, epsilon, over_batch);
  return
      [moments, formula = LineFormula(op, moments.terms(), standardizing_formula())](const RunContext& run) {
        moments.measure(run, formula.statistic(run, 0), formula.statistic(run, 1), formula.statistic(run, 2));
        formula.apply(run);
      };
}

Kernel normalize_doubles(OpContext& op, Index groups, Index gains, double epsilon) {
  const Index batch = op.input(0).shape[0];
  const Index image = op.input(0).count() / batch;
  const Shape by_gain{batch, gains, image / gains};
  return [=, moments = Moments(op, {batch, groups, image / groups}, {batch, groups, 1}),
          gain = Parameter(op, 1, by_gain, {gains, 1}),
          bias = Parameter(op, 2, by_gain, {gains, 1})](const RunContext& run) {
    moments.measure(run, run.input<double>(0));
    moments.standardize(run, run.input<double>(0), run.output<double>(), epsilon);
    gain.multiply(run, run.output<double>());
    bias.add(run, run.output<double>());
  };
}

Index channels_of(const OpContext& op) {
  require_rank(layer_input(op, 0), 2);
  return op.input(0).shape[1];
}

Kernel normalize_groups(OpContext& op, Index groups, Index gains) {
  const Value& input = op.input(0);
  const double epsilon = op.real("epsilon", 1e-5F);
  require_shape(real_input(op, 1), {gains});
  require_shape(real_input(op, 2), {gains});
  op.set_output(input.type, input.shape);
  if (in_float64(op)) return op.shapes_only() ? Kernel() : normalize_doubles(op, groups, gains, epsilon);
  op.traits.layout = Layout::follows;
  return op.shapes_only() ? Kernel() : normalize_floats(op, groups, epsilon, false);
}

}  // namespace

Kernel normalize_over_batch(OpContext& op, double epsilon) {
  return normalize_floats(op, op.input(0).shape[1], epsilon, true);
}

Kernel group_moments(OpContext& op) {
  const auto [groups, epsilon] = op.parameters<GroupParameters>();
  Shape shape = op.input(0).shape;
  std::fill(shape.begin() + 2, shape.end(), 1);
  for (const std::size_t index : {0U, 1U, 2U}) op.set_output(DataType::float32, shape, index);
  if (op.shapes_only()) return {};
  return [moments = GroupMoments(op, groups, epsilon, false)](const RunContext& run) {
    moments.measure(run, run.output(0), run.output(1), run.output(2));
  };
}

Kernel instance_normalization(OpContext& op) {
  return normalize_groups(op, channels_of(op), channels_of(op));
}

Kernel group_normalization(OpContext& op) {
  const Index channels = channels_of(op);
  const Index groups = op.integer("num_groups");
  require(groups > 0 && channels % groups == 0, "cannot split ", channels, " channels into ", groups,
          " groups");
  op.ignore("stash_type");  // moments are merged in double precision
  // The definition of opset 18, since withdrawn, had a gain for each group.
  const bool per_group = op.opset() < 21 && op.input(1).count() == groups;
  return normalize_groups(op, groups, per_group ? groups : channels);
}

}  // namespace tilefold::ops
