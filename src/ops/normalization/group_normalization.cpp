// InstanceNormalization and GroupNormalization, for planar and channels-last images.
#include "ops/normalization/group_normalization.hpp"

#include <algorithm>
#include <cmath>

#include "gemm/copy.hpp"
#include "gemm/long_sums.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/normalization/moments.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

/// Cuts each image into pieces that stay in cache: a chunk of pixels, in one channel if the image is planar
/// and in all of them otherwise. The pieces' moments are merged in a fixed order, so threads change no
/// result.
class GroupNorm {
 public:
  GroupNorm(OpContext& op, Index batch, Index groups, double epsilon, bool planar)
      : batch_(batch),
        channels_(op.input(0).shape[1]),
        pixels_(op.input(0).count() / batch_ / channels_),
        group_size_(channels_ / groups),
        channels_per_gain_(channels_ / op.input(1).count()),
        epsilon_(epsilon),
        planar_(planar),
        width_(planar_ ? 1 : channels_),
        chunk_(std::max<Index>(piece_size / width_, 32)),
        chunks_(ceil_div(pixels_, chunk_)),
        x_stride_(planar_ ? 1 : required_pixel_stride(op.input(0))),
        y_stride_(planar_ ? 1 : required_pixel_stride(op.output())),
        gains_(op, 1),
        biases_(op, 2),
        work_(op, chunk_ * width_),
        means_(op, chunks_ * channels_),
        squares_(op, chunks_ * channels_),
        terms_(op, 3 * channels_) {}

  void operator()(const RunContext& run) const {
    for (Index image = 0; image < batch_; ++image) {
      for_each_piece(run, image, &GroupNorm::measure);
      if (merge(run)) {
        for_each_piece(run, image, &GroupNorm::refine);
        merge(run);
      }
      for_each_piece(run, image, &GroupNorm::apply);
    }
  }

 private:
  static constexpr Index piece_size = 4096;

  struct Piece {
    MatrixView x;
    Block y;
    Index channel;  ///< the first
    Index chunk;
    float* work;
  };

  [[nodiscard]] Index pixels_in(Index chunk) const { return std::min(chunk_, pixels_ - chunk * chunk_); }
  /// Repeats one value for each channel over a piece.
  [[nodiscard]] MatrixView spread(const float* values) const { return {values, 0, planar_ ? 0 : 1}; }

  void for_each_piece(const RunContext& run, Index image,
                      void (GroupNorm::*visit)(const RunContext&, const Piece&) const) const {
    const Index planes = channels_ / width_;
    const auto cycles = static_cast<double>(pixels_in(0) * width_);
    run.workers.parallel_for(planes * chunks_, cycles, [&](Range share, int worker) {
      for (Index index = share.begin; index < share.end; ++index) {
        const Index plane = index / chunks_;
        const Index chunk = index % chunks_;
        const Index first = (image * planes + plane) * pixels_ + chunk * chunk_;
        const Index count = pixels_in(chunk);
        const Block y{run.output() + first * y_stride_, y_stride_, planar_ ? 1 : count,
                      planar_ ? count : width_};
        (this->*visit)(
            run, {{run.input(0) + first * x_stride_, x_stride_}, y, plane, chunk, work_.data(run, worker)});
      }
    });
  }

  void average(const KernelTable& kernels, const MatrixView& x, Index pixels, float* means) const {
    const auto divisor = static_cast<float>(pixels);
    if (planar_) {
      *means = kernels.sum(x.data, pixels) / divisor;
      return;
    }
    average_windows(kernels,
                    {.op = PoolOp::sum, .input = x.data, .width = pixels, .pixel_stride = x.row_stride},
                    divisor, {means, width_, 1, width_});
  }

  [[nodiscard]] Index slot_of(const Piece& piece) const { return piece.chunk * channels_ + piece.channel; }

  /// Subtracts the piece's own means, into its work block.
  [[nodiscard]] Block centre(const RunContext& run, const Piece& piece) const {
    const Block work{piece.work, piece.y.columns, piece.y.rows, piece.y.columns};
    run.kernels.binary(BinaryOp::subtract, piece.x, spread(means_.data(run) + slot_of(piece)), work);
    return work;
  }

  /// Squares are taken about the piece's own mean, or a large mean would swamp them.
  void measure_squares(const RunContext& run, const Piece& piece) const {
    const Block work = centre(run, piece);
    run.kernels.binary(BinaryOp::multiply, view_of(work), view_of(work), work);
    average(run.kernels, view_of(work), pixels_in(piece.chunk), squares_.data(run) + slot_of(piece));
  }

  void measure(const RunContext& run, const Piece& piece) const {
    average(run.kernels, piece.x, pixels_in(piece.chunk), means_.data(run) + slot_of(piece));
    measure_squares(run, piece);
  }

  /// Removes the rounding error of each mean, which is the mean of the deviations from it.
  void refine(const RunContext& run, const Piece& piece) const {
    float* errors = squares_.data(run) + slot_of(piece);
    const Block means{means_.data(run) + slot_of(piece), width_, 1, width_};
    average(run.kernels, view_of(centre(run, piece)), pixels_in(piece.chunk), errors);
    run.kernels.binary(BinaryOp::add, view_of(means), {errors}, means);
    measure_squares(run, piece);
  }

  /// The mean of `term(slot)` over a group's pixels.
  template <class Term>
  [[nodiscard]] double mean_over(Range group, const Term& term) const {
    double total = 0;
    for (Index chunk = 0; chunk < chunks_; ++chunk) {
      const auto weight = static_cast<double>(pixels_in(chunk));
      for (Index c = group.begin; c < group.end; ++c) total += weight * term(chunk * channels_ + c);
    }
    return total / static_cast<double>(pixels_ * group.size());
  }

  /// Finds each channel's terms in (x - mean) * factor + bias. Returns whether a group is so flat that the
  /// rounding error of its mean would rival its deviations.
  bool merge(const RunContext& run) const {
    bool flat = false;
    const float* means = means_.data(run);
    const float* squares = squares_.data(run);
    const float* gains = gains_.read(run);
    const float* biases = biases_.read(run);
    float* terms = terms_.data(run);
    for_each_block({0, channels_}, group_size_, [&](Range group) {
      const double mean = mean_over(group, [&](Index slot) { return means[slot]; });
      const double variance = mean_over(
          group, [&](Index slot) { return squares[slot] + (means[slot] - mean) * (means[slot] - mean); });
      flat = flat || variance < 0x1p-16 * mean * mean;
      for (Index c = group.begin; c < group.end; ++c) {
        terms[c] = static_cast<float>(mean);
        terms[channels_ + c] =
            static_cast<float>(gains[c / channels_per_gain_] / std::sqrt(variance + epsilon_));
        terms[2 * channels_ + c] = biases[c / channels_per_gain_];
      }
    });
    return flat;
  }

  void apply(const RunContext& run, const Piece& piece) const {
    const float* terms = terms_.data(run) + piece.channel;
    const MatrixView y{piece.y.data, piece.y.row_stride};
    run.kernels.binary(BinaryOp::subtract, piece.x, spread(terms), piece.y);
    run.kernels.binary(BinaryOp::multiply, y, spread(terms + channels_), piece.y);
    run.kernels.binary(BinaryOp::add, y, spread(terms + 2 * channels_), piece.y);
  }

  Index batch_, channels_, pixels_, group_size_, channels_per_gain_;
  double epsilon_;
  bool planar_;
  Index width_;  ///< channels in a piece
  Index chunk_, chunks_, x_stride_, y_stride_;
  Source<float> gains_, biases_;
  Scratch<float> work_, means_, squares_, terms_;
};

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
  // An image comes channels-last from a Conv. Three axes usually mean a decomposed GroupNormalization.
  if (input.rank() > 3 && input.shape[1] >= 8) op.traits.layout = Layout::channels_last;
  if (op.shapes_only()) return {};
  return GroupNorm(op, input.shape[0], groups, epsilon, op.traits.layout == Layout::planar);
}

}  // namespace

Kernel normalize_over_batch(OpContext& op, double epsilon) {
  return GroupNorm(op, 1, op.input(0).shape[1], epsilon, false);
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
