// Direct convolution on the integer kernel.
//
// A band of the input is copied once, padded with its zero point and in the type that the kernel takes. Every
// output pixel then reads the same pattern of offsets.
#include <algorithm>
#include <vector>

#include "conv/algorithms.hpp"
#include "conv/pixels.hpp"
#include "gemm/integer/gemm.hpp"

namespace tilefold {
namespace {

/// Rows of the product are output pixels. Subclasses say how they reach the kernel.
class IntegerLowered : public Convolution {
 public:
  explicit IntegerLowered(const ConvProblem& problem) : problem_(problem), shape_(problem_.shape) {}

  void run(const ConvArgs& args, const Workers& workers) const override {
    const Range all = args.rows(shape_).scaled(shape_.out_width());
    driver().run(all, args.integer_target(), workers, [&](const IntegerTask& task, Range share) {
      for_each_marked_run(args.region.marks, share, [&](Range pixels) { compute(args, task, pixels); });
    });
  }

  [[nodiscard]] std::string algorithm() const override { return IntegerDriver::algorithm(); }
  [[nodiscard]] std::size_t packed_bytes() const override { return driver().panels().bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const override { return driver().workspace_bytes(); }
  [[nodiscard]] double cycles() const override { return driver().cycles(shape_.out_pixels()); }

 protected:
  [[nodiscard]] virtual const IntegerDriver& driver() const = 0;
  virtual void compute(const ConvArgs& args, const IntegerTask& task, Range pixels) const = 0;

  ConvProblem problem_;
  const ConvShape& shape_;
};

class IntegerPointwise final : public IntegerLowered {
 public:
  IntegerPointwise(const KernelTable& kernels, const ConvProblem& problem)
      : IntegerLowered(problem),
        gemm_(kernels, {shape_.out_pixels(), shape_.out_channels, shape_.in_channels}, problem.type,
              problem.small_weights) {}

  void prepare(const Weights& weights) override { gemm_.panels().pack(weights, shape_.in_channels, 1); }

 private:
  [[nodiscard]] const IntegerDriver& driver() const override { return gemm_; }

  void compute(const ConvArgs& args, const IntegerTask& task, Range pixels) const override {
    const Index stride = problem_.input.pixel;
    gemm_.multiply_rows(task, pixels, args.input_at<std::uint8_t>(pixels.begin * stride), stride);
  }

  IntegerGemm gemm_;
};

/// A row of the filter is one segment, unless it is dilated.
IntegerShape integer_shape(const ConvShape& shape, bool small_weights) {
  return {shape.group_outputs(),
          shape.group_inputs(),
          shape.groups,
          shape.taps(),
          shape.x.dilation == 1 ? shape.x.size : 1,
          small_weights};
}

class IntegerDirect final : public IntegerLowered {
 public:
  IntegerDirect(const KernelTable& kernels, const ConvProblem& problem)
      : IntegerLowered(problem),
        driver_(kernels, integer_shape(shape_, problem.small_weights), problem.type) {
    const Index inputs = shape_.group_inputs();
    const bool padded = shape_.y.pad_begin + shape_.y.pad_end + shape_.x.pad_begin + shape_.x.pad_end > 0;
    in_place_ = driver_.reads_in_place() && !padded && shape_.x.size == 1 && problem.input.channel == 1;

    block_pixels_ =
        driver_.block_rows(shape_.out_pixels(), checked_product({inputs, shape_.y.stride, shape_.x.stride}));
    const Index width = shape_.out_width();
    cuts_rows_ = shape_.y.size == 1 && width >= block_pixels_;
    if (!cuts_rows_) {
      // A band has at least as many new rows as it shares with the one before.
      const Index rows = std::max(block_pixels_ / width, ceil_div(shape_.y.span(), shape_.y.stride));
      block_pixels_ = std::min(rows, shape_.out_height()) * width;
    }
    const Index band_rows = cuts_rows_ ? 1 : std::min(block_pixels_ / width + 1, shape_.out_height());
    const Index band_width = input_span(shape_.x, {0, std::min(width, block_pixels_)}).size();
    row_stride_ = in_place_ ? problem.input.row : checked_product({band_width, inputs});
    pixel_stride_ = in_place_ ? problem.input.pixel : inputs;
    const Index band_height = input_span(shape_.y, {0, band_rows}).size();
    driver_.reserve(block_pixels_, in_place_ ? 0 : checked_product({band_height, row_stride_}));
  }

  void prepare(const Weights& weights) override {
    driver_.panels().pack(weights, shape_.taps() * shape_.group_inputs(), shape_.taps());
    for (Index tap = 0; tap < shape_.taps(); tap += driver_.panels().shape().segment_taps) {
      segments_.push_back(tap / shape_.x.size * shape_.y.dilation * row_stride_ +
                          tap % shape_.x.size * shape_.x.dilation * pixel_stride_);
    }
  }

 private:
  [[nodiscard]] const IntegerDriver& driver() const override { return driver_; }

  void compute(const ConvArgs& args, const IntegerTask& task, Range pixels) const override {
    const Index period = shape_.out_width() * (cuts_rows_ ? 1 : shape_.out_height());
    for (Range block{pixels.begin, pixels.begin}; block.end < pixels.end;) {
      block = {block.end, std::min({pixels.end, block.end + block_pixels_, round_up(block.end + 1, period)})};
      for (Index group = 0; group < shape_.groups; ++group)
        task.multiply(feed(args, task, block, group), segments_.data(), block, group);
    }
  }

  /// For some pixels of one image: lists where each one's first tap lies, and returns what those offsets
  /// count from.
  const void* feed(const ConvArgs& args, const IntegerTask& task, Range pixels, Index group) const {
    const ImageStrides& input = problem_.input;
    const Index width = shape_.out_width();
    const Index per_image = shape_.out_height() * width;
    const Range ys{pixels.begin % per_image / width, (pixels.end - 1) % per_image / width + 1};
    const Range xs =
        ys.size() > 1 ? Range{0, width} : Range{pixels.begin % width, (pixels.end - 1) % width + 1};

    Index* offset = task.offsets();
    for_each_row_span(shape_, pixels, [&](const RowSpan& span) {
      for (Index x = span.x.begin; x < span.x.end; ++x) {
        *offset++ = (span.y - ys.begin) * shape_.y.stride * row_stride_ +
                    (x - xs.begin) * shape_.x.stride * pixel_stride_;
      }
    });

    const Index inputs = shape_.group_inputs();
    const Index image = pixels.begin / per_image * input.image + group * inputs * input.channel;
    const auto pixel_at = [&](Index y, Index x) {
      return args.input_at<std::uint8_t>(image + y * input.row + x * input.pixel);
    };
    const Range band_y = input_span(shape_.y, ys);
    const Range band_x = input_span(shape_.x, xs);
    if (in_place_) return pixel_at(band_y.begin, band_x.begin);

    const Index first = std::clamp<Index>(0, band_x.begin, band_x.end);
    // A filter of one row never reads those that its stride passes over.
    for (Index y = band_y.begin; y < band_y.end; y += shape_.y.size == 1 ? shape_.y.stride : 1) {
      const Index count = inside(y, shape_.height) ? band_x.clamped(shape_.width).size() : 0;
      const Index row = (y - band_y.begin) * row_stride_;
      const Range copied = Range{first, first + count}.shifted(-band_x.begin).scaled(inputs);
      task.pad(row, copied.begin);
      if (count > 0) task.copy(pixel_at(y, first), input.pixel, input.channel, count, row + copied.begin);
      task.pad(row + copied.end, band_x.size() * inputs - copied.end);
    }
    return task.copied();
  }

  IntegerDriver driver_;
  bool in_place_;
  /// Whether a block of pixels is part of one row. Otherwise it is part of one image.
  bool cuts_rows_;
  Index block_pixels_;
  /// Of A, in the band or in place.
  Index row_stride_;
  Index pixel_stride_;
  std::vector<Index> segments_;
};

}  // namespace

bool has_small_weights(const KernelTable& kernels, const Weights& weights, const ConvShape& shape,
                       Index slices) {
  IntegerShape product = integer_shape(shape, false);
  product.taps *= slices;
  return has_fast_paths &&
         has_small_weights(kernels, weights, product, product.taps * product.inputs, product.taps);
}

void set_weight_traits(ConvProblem& problem, const KernelTable& kernels, const Weights& weights) {
  problem.small_weights = has_small_weights(kernels, weights, problem.shape);
  const std::int32_t middle = weights.type == DataType::uint8 ? 128 : 0;
  problem.symmetric_weights =
      std::ranges::all_of(weights.zero_points, [&](std::int32_t zero) { return zero == middle; });
}

std::unique_ptr<Convolution> make_integer_convolution(const KernelTable& kernels,
                                                      const ConvProblem& problem) {
  validate(problem.shape);
  if constexpr (has_fast_paths) {
    if (auto depthwise = make_byte_depthwise(kernels, problem)) return depthwise;
  }
  if (auto depthwise = make_integer_depthwise(kernels, problem)) return depthwise;
  if (is_pointwise(problem.shape) && problem.channels_last())
    return std::make_unique<IntegerPointwise>(kernels, problem);
  return std::make_unique<IntegerDirect>(kernels, problem);
}

}  // namespace tilefold
