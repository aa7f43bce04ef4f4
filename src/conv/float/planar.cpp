// Direct convolution for groups with too few outputs to fill a vector. Vectors run across pixels instead.
//
// A *patch* of the input is copied with its padding into one plane for each channel. Under a stride, each
// phase of it gets a plane of its own. All rows of a plane are then filtered as one run, whose sums have gaps
// where a window would span two rows.
#include <algorithm>
#include <vector>

#include "conv/algorithms.hpp"
#include "conv/float/lowered.hpp"
#include "conv/pixels.hpp"
#include "core/error.hpp"
#include "gemm/copy.hpp"

namespace tilefold {
namespace {

/// How a patch lies along one axis.
struct PatchAxis {
  Window window;
  Index inputs;
  Index phases = std::min(window.stride, window.span());
  /// The positions of each phase that the last output reads beyond its own.
  Index halo = (window.span() - 1) / window.stride;

  /// Of a phase under these outputs, the positions that lie inside the image and that some output reads.
  [[nodiscard]] Range positions_inside(Range outputs, Index phase) const {
    const Index count = outputs.size() + (window.span() - 1 - phase) / window.stride;
    return taps_inside({count, window.stride, window.stride, window.pad_begin - phase}, inputs,
                       outputs.begin);
  }
  [[nodiscard]] Index input(Range outputs, Index phase, Index position) const {
    return input_position(window, outputs.begin + position) + phase;
  }
  [[nodiscard]] bool reaches_padding(Range outputs) const {
    const Range span = input_span(window, outputs);
    return span.begin < 0 || span.end > inputs;
  }
};

class Planar final : public Convolution {
 public:
  Planar(const KernelTable& kernels, const ConvProblem& problem)
      : kernels_(kernels),
        shape_(problem.shape),
        input_(problem.input),
        y_{shape_.y, shape_.height},
        x_{shape_.x, shape_.width},
        depth_(shape_.group_inputs() * shape_.taps()),
        // Whole cache lines of a channels-last input or output.
        groups_(
            std::min(shape_.groups, ceil_div(16, std::min(shape_.group_inputs(), shape_.group_outputs())))),
        longest_tile_(kernels.lanes * planar_vectors[1]) {
    constexpr Index patch_floats = 24 << 10;
    const Index planes = groups_ * (shape_.group_inputs() * y_.phases * x_.phases + shape_.group_outputs());
    const Index pixels = std::max<Index>(patch_floats / planes, 2 * longest_tile_);
    // Rows are kept whole, unless that would leave too few of them beside the halo.
    const Index least_rows = std::min(shape_.out_height(), std::max<Index>(2 * y_.halo, 1)) + y_.halo;
    columns_ =
        even_block(shape_.out_width(), std::max({pixels / least_rows, 4 * x_.halo, 2 * longest_tile_}));
    pitch_ = columns_ + x_.halo;
    rows_ = even_block(shape_.out_height(), std::max(pixels / pitch_, least_rows) - y_.halo);
    plane_ = odd_lines(checked_product({rows_ + y_.halo, pitch_}));
    sum_stride_ = odd_lines(rows_ * pitch_ + longest_tile_);
  }

  void prepare(const Weights& weights) override {
    packed_ = weights.packed(form(), packed_bytes(), [&](const Buffer& packed) {
      const Block filters{packed.data<float>(), depth_, shape_.out_channels, depth_};
      reorder_filters(kernels_, shape_, weights.elements(), {0, shape_.out_channels}, filters.data);
      if (!weights.scale.empty()) scale_block(kernels_, {weights.scale.data(), 1, 0}, filters);
    });
    offsets_.clear();
    for (Index y = 0; y < shape_.y.span(); y += shape_.y.dilation) {
      for (Index x = 0; x < shape_.x.span(); x += shape_.x.dilation) {
        for (Index channel = 0; channel < shape_.group_inputs(); ++channel) {
          offsets_.push_back(
              static_cast<std::int32_t>(plane_at(channel, y % shape_.y.stride, x % shape_.x.stride) +
                                        y / shape_.y.stride * pitch_ + x / shape_.x.stride));
        }
      }
    }
  }

  void run(const ConvArgs& args, const Workers& workers) const override {
    const Index width = shape_.out_width();
    const Range all = args.rows(shape_);
    // A single row, as in audio, is shared by its columns.
    const Index unit = all.size() < Index{2} * workers.count() ? 1 : width;
    const double each = cycles_to_share(workers, unit, shape_.out_pixels());
    workers.parallel_for(all.size() * width / unit, each, [&](Range share, int worker) {
      for_each_marked_run(args.region.marks, share.scaled(unit).shifted(all.begin * width),
                          [&](Range pixels) {
                            while (pixels.size() > 0)
                              pixels.begin += compute_first_rows(args, pixels, workers.scratch(worker));
                          });
    });
  }

  [[nodiscard]] std::string algorithm() const override { return "direct, planar"; }
  [[nodiscard]] std::string form() const override { return algorithm(); }
  [[nodiscard]] std::size_t packed_bytes() const override { return shape_.weight_count() * sizeof(float); }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return (patch_size() + checked_product({groups_, shape_.group_outputs(), sum_stride_})) * sizeof(float);
  }

  [[nodiscard]] double cycles() const override {
    // A vector that is not aligned takes both load ports.
    double filtering = 0;
    for_each_block({0, shape_.group_outputs()}, outputs_at_once(), [&](Range outputs) {
      const Index vectors = planar_vectors[outputs.size()];
      const Index tiles = ceil_div((rows_ - 1) * pitch_ + columns_, vectors * kernels_.lanes);
      const Index step = std::max(outputs.size() * vectors, 2 * vectors + outputs.size());
      filtering += static_cast<double>(tiles * step) * static_cast<double>(depth_ + 4) / 2;
    });
    const bool is_run = input_.pixel * shape_.x.stride == 1;
    const double to_copy =
        is_run ? 0.15 : (input_.channel == 1 && groups_ * shape_.group_inputs() >= 4 ? 0.6 : 1.2);
    const double to_write = shape_.out_channels == 1 ? 0.15 : (shape_.out_channels == 3 ? 1.2 : 0.7);
    constexpr double each_line = 40;
    const auto lines = static_cast<double>(y_.phases * x_.phases * (rows_ + y_.halo));
    const double patch = filtering + to_copy * lines * static_cast<double>(shape_.group_inputs() * pitch_) +
                         to_write * static_cast<double>(shape_.group_outputs() * rows_ * columns_) +
                         each_line * (lines + static_cast<double>(rows_)) / static_cast<double>(groups_);
    return patch * static_cast<double>(shape_.groups) * static_cast<double>(shape_.out_pixels()) /
           static_cast<double>(rows_ * columns_);
  }

 private:
  /// Some outputs of one image.
  struct Patch {
    Index image;
    Range y;
    Range x;
    Range groups;
  };

  /// So that planes fall into different cache sets.
  static Index odd_lines(Index floats) { return (ceil_div(floats, 16) | 1) * 16; }

  [[nodiscard]] Index outputs_at_once() const {
    return even_block(shape_.group_outputs(), max_planar_outputs);
  }
  [[nodiscard]] Index plane_at(Index channel, Index y_phase, Index x_phase) const {
    return ((channel * y_.phases + y_phase) * x_.phases + x_phase) * plane_;
  }
  [[nodiscard]] Index patch_size() const {
    return checked_product({groups_, shape_.group_inputs(), y_.phases, x_.phases, plane_}) + longest_tile_;
  }

  /// Takes whole rows where it can, and returns how many pixels that was.
  Index compute_first_rows(const ConvArgs& args, Range pixels, float* scratch) const {
    const Index width = shape_.out_width();
    const Index row = pixels.begin / width;
    const Index y = row % shape_.out_height();
    const Range xs = pixels.shifted(-row * width).clamped(width);
    const Index rows =
        xs.size() < width ? 1 : std::min({rows_, pixels.size() / width, shape_.out_height() - y});
    for_each_block(xs, columns_, [&](Range columns) {
      for_each_block({0, shape_.groups}, groups_, [&](Range groups) {
        const Patch patch{row / shape_.out_height(), {y, y + rows}, columns, groups};
        fill(args, patch, scratch);
        filter(args, patch, scratch, scratch + patch_size());
        write(args, patch, scratch + patch_size());
      });
    });
    return rows * xs.size();
  }

  void fill(const ConvArgs& args, const Patch& patch, float* planes) const {
    const Range channels = patch.groups.scaled(shape_.group_inputs());
    if (y_.reaches_padding(patch.y) || x_.reaches_padding(patch.x)) {
      for (Index plane = 0; plane < channels.size() * y_.phases * x_.phases; ++plane)
        std::fill_n(planes + plane * plane_, (patch.y.size() + y_.halo) * pitch_, 0.0F);
    }
    const Index first = patch.image * input_.image + channels.begin * input_.channel;
    for (Index phase = 0; phase < y_.phases * x_.phases; ++phase) {
      const Index y_phase = phase / x_.phases;
      const Index x_phase = phase % x_.phases;
      const Range rows = y_.positions_inside(patch.y, y_phase);
      const Range columns = x_.positions_inside(patch.x, x_phase);
      for (Index row = rows.begin; row < rows.end && columns.size() > 0; ++row) {
        const Index pixel = y_.input(patch.y, y_phase, row) * input_.row +
                            x_.input(patch.x, x_phase, columns.begin) * input_.pixel;
        copy_block(kernels_, {args.input_at(first + pixel), input_.channel, input_.pixel * shape_.x.stride},
                   {planes + phase * plane_ + row * pitch_ + columns.begin, plane_at(1, 0, 0),
                    channels.size(), columns.size()});
      }
    }
  }

  void filter(const ConvArgs& args, const Patch& patch, const float* planes, float* sums) const {
    const Index outputs = shape_.group_outputs();
    const float* bias = args.epilogue.bias;
    for (Index group = 0; group < patch.groups.size(); ++group) {
      for_each_block({0, outputs}, outputs_at_once(), [&](Range some) {
        const Index channel = (patch.groups.begin + group) * outputs + some.begin;
        kernels_.filter_planes({.planes = planes + plane_at(group * shape_.group_inputs(), 0, 0),
                                .offsets = offsets_.data(),
                                .depth = depth_,
                                .weights = packed_->data<float>() + channel * depth_,
                                .bias = bias != nullptr ? bias + channel : zero_row,
                                .outputs = some.size(),
                                .sums = sums + (group * outputs + some.begin) * sum_stride_,
                                .sum_stride = sum_stride_,
                                .count = (patch.y.size() - 1) * pitch_ + patch.x.size()});
      });
    }
  }

  void write(const ConvArgs& args, const Patch& patch, const float* sums) const {
    const Range channels = patch.groups.scaled(shape_.group_outputs());
    for (Index y = patch.y.begin; y < patch.y.end; ++y, sums += pitch_) {
      const Index pixel = (patch.image * shape_.out_height() + y) * shape_.out_width() + patch.x.begin;
      Block output{args.output_at(pixel, channels.begin), args.output_stride, patch.x.size(),
                   channels.size()};
      const Block one_row{output.data, 0, 1, output.rows * output.columns};
      if (args.output_stride == 1) {
        copy_block(kernels_, {sums, 0, 1}, one_row);
      } else {
        kernels_.transpose(sums, sum_stride_, output);
      }
      Epilogue epilogue = args.epilogue_at(pixel, channels.begin);
      epilogue.bias = nullptr;
      if (output.row_stride == output.columns && epilogue.activation.kind != Activation::Kind::prelu &&
          (epilogue.residual == nullptr || epilogue.residual_stride == output.columns))
        output = one_row;
      apply_epilogue(kernels_, epilogue, view_of(output), output);
    }
  }

  const KernelTable& kernels_;
  ConvShape shape_;
  ImageStrides input_;
  PatchAxis y_;
  PatchAxis x_;
  Index depth_;
  Index groups_;  ///< in a patch
  Index longest_tile_;
  /// The most outputs that a patch has along each axis.
  Index rows_;
  Index columns_;
  /// From one row of a plane to the next, from one plane to the next, and from one output's sums to the
  /// next's.
  Index pitch_;
  Index plane_;
  Index sum_stride_;
  std::vector<std::int32_t> offsets_;
  PackedWeights packed_;
};

}  // namespace

std::unique_ptr<Convolution> make_planar(const KernelTable& kernels, const ConvProblem& problem) {
  const ConvShape& shape = problem.shape;
  // The kernel adds all taps in sequence. Wide strides and dilations would copy much that is never read.
  constexpr Index widest_span = 128;
  const bool suits = shape.group_outputs() < kernels.lanes && shape.group_outputs() <= 12 &&
                     shape.group_inputs() * shape.taps() <= max_kc && shape.y.stride * shape.x.stride <= 4 &&
                     shape.y.span() <= widest_span && shape.x.span() <= max_kc &&
                     shape.y.span() * shape.x.span() <= 16 * shape.taps() && !problem.gated;
  return suits ? std::make_unique<Planar>(kernels, problem) : nullptr;
}

}  // namespace tilefold
