// Three-dimensional convolution on the algorithms for two, one slice of the output at a time.
#include <algorithm>

#include "conv/volume/volume.hpp"
#include "core/cpu.hpp"
#include "gemm/copy.hpp"

namespace tilefold {
namespace {

ConvShape slice_of(const VolumeProblem& volume, Index in_channels) {
  const auto& [z, y, x] = volume.axes;
  return {1, y.inputs, x.inputs, in_channels, volume.out_channels, volume.groups, y.window, x.window};
}

/// The slices under the filter are interleaved, and count as more channels. The weights already lie that way.
class StackedSlices final : public Convolution {
 public:
  StackedSlices(const KernelTable& kernels, const VolumeProblem& volume,
                std::unique_ptr<const Convolution> flat)
      : kernels_(kernels),
        volume_(volume),
        shape_(stacked_problem(volume).shape),
        flat_(std::move(flat)),
        stack_at_(round_up(static_cast<Index>(flat_->workspace_bytes()), cache_line)) {
    const Index rows_that_fit = host_cpu().l2.bytes / 4 / Index{sizeof(float)} / row_size() / shape_.y.stride;
    const Index rows =
        flat_->takes_bands() ? std::max(rows_that_fit, 2 * shape_.y.span()) : shape_.out_height();
    band_rows_ = even_block(shape_.out_height(), rows, flat_->tile());
  }

  void prepare(const Weights& /*weights*/) override {}

  void run(const ConvArgs& args, const Workers& workers) const override {
    const Index bands = ceil_div(shape_.out_height(), band_rows_);
    const Index tasks = volume_.batch * volume_.axes[0].outputs * bands;
    workers.parallel_for(tasks, cycles() / static_cast<double>(tasks), [&](Range share, int worker) {
      auto* stack = reinterpret_cast<float*>(workers.scratch<std::byte>(worker) + stack_at_);
      for (Index task = share.begin; task < share.end; ++task) {
        const Range rows =
            Range{task % bands, task % bands + 1}.scaled(band_rows_).clamped(shape_.out_height());
        const Range read = input_span(shape_.y, rows).clamped(shape_.height);
        stack_rows(args, task / bands, read, stack);
        const Index pixel = task / bands * shape_.out_pixels();
        flat_->run({.input = stack,
                    .output = args.output_at(pixel),
                    .output_stride = args.output_stride,
                    .epilogue = args.epilogue_at(pixel),
                    .region = {bands > 1 ? std::optional(Band{0, rows}) : std::nullopt},
                    .input_origin = read.begin * row_size()},
                   workers.alone(worker));
      }
    });
  }

  [[nodiscard]] std::string algorithm() const override { return flat_->algorithm(); }
  [[nodiscard]] bool takes_bands() const override { return false; }
  [[nodiscard]] std::size_t packed_bytes() const override { return flat_->packed_bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    const Index rows = std::min(input_span(shape_.y, {0, band_rows_}).size(), shape_.height);
    return stack_at_ + checked_product({rows, row_size()}) * sizeof(float);
  }
  [[nodiscard]] double cycles() const override {
    return static_cast<double>(volume_.batch * volume_.axes[0].outputs) *
           (flat_->cycles() + static_cast<double>(shape_.height * row_size()));
  }

 private:
  [[nodiscard]] Index row_size() const { return shape_.width * shape_.in_channels; }

  /// `slice` counts the output's through all images.
  void stack_rows(const ConvArgs& args, Index slice, Range rows, float* stack) const {
    const AxisFootprint& z = volume_.axes[0];
    const Index depth = z.window.size;
    const Range taps = taps_inside(z.window, z.inputs, slice % z.outputs);
    if (taps.size() < depth) std::fill_n(stack, rows.size() * row_size(), 0.0F);
    if (taps.size() == 0 || rows.size() == 0) return;

    const Index stride = volume_.pixel_stride;
    const Index first =
        slice / z.outputs * z.inputs + input_position(z.window, slice % z.outputs, taps.begin);
    const float* from = args.input_at((first * shape_.height + rows.begin) * shape_.width * stride);
    const Index slice_stride =
        taps.size() > 1 ? z.window.dilation * shape_.height * shape_.width * stride : 0;
    const Index pixels = rows.size() * shape_.width;
    const Index run = stride == volume_.in_channels ? pixels : 1;
    for (Index pixel = 0; pixel < pixels; pixel += run) {
      kernels_.transpose(
          from + pixel * stride, slice_stride,
          {stack + pixel * shape_.in_channels + taps.begin, depth, run * volume_.in_channels, taps.size()});
    }
  }

  const KernelTable& kernels_;
  VolumeProblem volume_;
  ConvShape shape_;
  std::unique_ptr<const Convolution> flat_;
  Index stack_at_;  ///< in bytes, after the workspace of `flat_`
  Index band_rows_;
};

/// Each slice under the filter adds to the sums of those before it, which the kernel takes as a residual.
class DepthwiseSlices final : public Convolution {
 public:
  DepthwiseSlices(const KernelTable& kernels, const VolumeProblem& volume)
      : kernels_(kernels), volume_(volume), shape_(slice_of(volume, volume.in_channels)) {}

  void prepare(const Weights& weights) override {
    packed_ = weights.packed("depthwise", packed_bytes(), [&](const Buffer& packed) {
      const Block taps{packed.data<float>(), shape_.groups, volume_.taps(), shape_.groups};
      copy_block(kernels_, {weights.elements(), 1, volume_.taps()}, taps);
      if (!weights.scale.empty()) scale_block(kernels_, {weights.scale.data(), 0, 1}, taps);
    });
  }

  void run(const ConvArgs& args, const Workers& workers) const override {
    const Index rows = volume_.batch * volume_.axes[0].outputs * shape_.out_height();
    workers.parallel_for(rows, cycles() / static_cast<double>(rows), [&](Range share, int worker) {
      for (Index row = share.begin; row < share.end; ++row) compute(args, row, workers.scratch(worker));
    });
  }

  [[nodiscard]] std::string algorithm() const override { return "depthwise"; }
  [[nodiscard]] bool takes_bands() const override { return false; }
  [[nodiscard]] std::size_t packed_bytes() const override {
    return volume_.taps() * shape_.groups * sizeof(float);
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return 2 * row_size() * sizeof(float); }
  [[nodiscard]] double cycles() const override {
    return static_cast<double>(volume_.batch * volume_.out_pixels()) * static_cast<double>(volume_.taps()) *
           static_cast<double>(ceil_div(shape_.groups, kernels_.lanes));
  }

 private:
  [[nodiscard]] Index row_size() const { return shape_.out_width() * shape_.groups; }

  /// `row` counts the output's through all slices and images.
  void compute(const ConvArgs& args, Index row, float* sums) const {
    const AxisFootprint& z = volume_.axes[0];
    const Index slice = row / shape_.out_height();
    const Index y = row % shape_.out_height();
    const Range slices = taps_inside(z.window, z.inputs, slice % z.outputs);
    const Range rows = slices.size() > 0 ? taps_inside(shape_.y, shape_.height, y) : Range{};
    const Index row_stride = shape_.width * volume_.pixel_stride;
    Epilogue epilogue = args.epilogue_at(row * shape_.out_width());
    const Activation activation = std::exchange(epilogue.activation, {});
    // At least once, as the epilogue applies even where every tap lies in the padding.
    for (Index tap = slices.begin; tap == slices.begin || tap < slices.end; ++tap) {
      const bool is_last = tap + 1 >= slices.end;
      if (is_last) epilogue.activation = activation;
      const Index source = slice / z.outputs * z.inputs + input_position(z.window, slice % z.outputs, tap);
      const Index top = source * shape_.height + input_position(shape_.y, y, rows.begin);
      float* output = is_last ? args.output_at(row * shape_.out_width()) : sums + tap % 2 * row_size();
      kernels_.depthwise(
          {.input = args.input_at(rows.size() > 0 ? top * row_stride : 0),
           .input_width = shape_.width,
           .pixel_stride = volume_.pixel_stride,
           .row_stride = rows.size() > 1 ? row_stride * shape_.y.dilation : 0,
           .rows = rows.size(),
           .channels = shape_.groups,
           .weights = packed_->data<float>() + (rows.size() > 0 ? tap * shape_.y.size + rows.begin : 0) *
                                                   shape_.x.size * shape_.groups,
           .taps = shape_.x.size,
           .stride = shape_.x.stride,
           .dilation = shape_.x.dilation,
           .first_column = -shape_.x.pad_begin,
           .output = output,
           .output_stride = is_last ? args.output_stride : shape_.groups,
           .count = shape_.out_width(),
           .epilogue = epilogue});
      epilogue = {.residual = output, .residual_stride = shape_.groups};
    }
  }

  const KernelTable& kernels_;
  VolumeProblem volume_;
  ConvShape shape_;
  PackedWeights packed_;
};

}  // namespace

ConvProblem stacked_problem(const VolumeProblem& volume) {
  const ConvShape shape = slice_of(volume, checked_product({volume.in_channels, volume.axes[0].window.size}));
  return {shape, channels_last_strides(shape, shape.in_channels)};
}

std::unique_ptr<Convolution> make_stacked_slices(const KernelTable& kernels, const VolumeProblem& volume,
                                                 std::unique_ptr<const Convolution> flat) {
  return std::make_unique<StackedSlices>(kernels, volume, std::move(flat));
}

std::unique_ptr<Convolution> make_volume_depthwise(const KernelTable& kernels, const VolumeProblem& volume) {
  // The kernel adds all taps in sequence.
  if (!is_depthwise(slice_of(volume, volume.in_channels)) || volume.taps() > 4 * max_kc) return nullptr;
  validate(slice_of(volume, volume.in_channels));
  return std::make_unique<DepthwiseSlices>(kernels, volume);
}

}  // namespace tilefold
