// Direct convolution on the integer kernel.
//
// A band of the input is copied once, padded with its zero point and in the type that the kernel takes. Every
// output pixel then reads the same pattern of offsets. The depth is never cut, so each sum is finished in L1.
#include "conv/integer/direct.hpp"

#include <algorithm>
#include <utility>

#include "gemm/integer/output.hpp"
#include "gemm/integer/panels.hpp"
#include "conv/pixels.hpp"
#include "gemm/blocking.hpp"

namespace tilefold {
namespace {

/// The pixels of a pointwise layer make one long row.
IntegerProblem flattened(const IntegerProblem& problem) {
  const ConvShape& shape = problem.shape;
  if (!is_pointwise(shape) || !problem.channels_last() || shape.batch == 0) return problem;
  return product_as_convolution({shape.out_pixels(), shape.out_channels, shape.in_channels},
                                problem.input.pixel, problem.input_type);
}

/// The input positions that some outputs read, padding included.
Range reach(const Window& window, Range outputs) {
  return {input_position(window, outputs.begin), input_position(window, outputs.end - 1) + window.span()};
}

class IntegerDirect final : public IntegerConvolution {
 public:
  IntegerDirect(const KernelTable& kernels, const IntegerProblem& problem)
      : kernels_(kernels),
        kernel_(kernels.integer),
        problem_(flattened(problem)),
        shape_(problem_.shape),
        panels_(kernel_, shape_),
        element_bytes_(kernel_.a_type == DataType::int16 ? 2 : 1),
        flip_((problem.input_type == DataType::int8) != (kernel_.a_type == DataType::int8) ? 0x80 : 0) {
    const Index inputs = shape_.group_inputs();
    const bool padded = shape_.y.pad_begin + shape_.y.pad_end + shape_.x.pad_begin + shape_.x.pad_end > 0;
    in_place_ = problem.input_type == kernel_.a_type && !padded && shape_.x.size == 1 &&
                problem_.input.channel == 1 && inputs % kernel_.group == 0;

    const Index fresh_inputs = checked_product({inputs, shape_.y.stride, shape_.x.stride});
    block_pixels_ = choose_blocking({shape_.out_pixels(), shape_.group_outputs(), panels_.depth()},
                                    kernel_.tile, fresh_inputs, true, 2 * element_bytes_)
                        .mc;
    const Index width = shape_.out_width();
    cuts_rows_ = shape_.y.size == 1 && width >= block_pixels_;
    if (!cuts_rows_) {
      // A band has at least as many new rows as it shares with the one before.
      const Index rows = std::max(block_pixels_ / width, ceil_div(shape_.y.span(), shape_.y.stride));
      block_pixels_ = std::min(rows, shape_.out_height()) * width;
    }
    const Index band_rows = cuts_rows_ ? 1 : std::min(block_pixels_ / width + 1, shape_.out_height());
    const Index band_width = reach(shape_.x, {0, std::min(width, block_pixels_)}).size();
    row_stride_ = in_place_ ? problem_.input.row : checked_product({band_width, inputs});
    pixel_stride_ = in_place_ ? problem_.input.pixel : inputs;
    const Index band = in_place_ ? 0 : checked_product({reach(shape_.y, {0, band_rows}).size(), row_stride_});

    const auto reserve = [&](Index count, Index size) {
      return std::exchange(workspace_bytes_,
                           workspace_bytes_ + round_up(checked_product({count, size}), cache_line));
    };
    reserve(IntegerOutput::scratch_floats(shape_.out_channels), sizeof(float));
    starts_at_ = reserve(shape_.out_channels + vector_slack, sizeof(std::int32_t));
    sums_at_ = reserve(chunk_rows * kernel_.tile.nr + vector_slack, sizeof(std::int32_t));
    row_sums_at_ = reserve(block_pixels_, sizeof(std::int32_t));
    rows_at_ = reserve(block_pixels_ + 1, sizeof(Index));
    band_at_ = reserve(band + kernel_.group, element_bytes_);
  }

  void prepare(const IntegerWeights& weights) override {
    panels_.pack(weights);
    for (Index tap = 0; tap < shape_.taps(); tap += panels_.segment_taps()) {
      taps_.push_back(tap / shape_.x.size * shape_.y.dilation * row_stride_ +
                      tap % shape_.x.size * shape_.x.dilation * pixel_stride_);
    }
  }

  void run(const IntegerArgs& args, const Workers& workers) const override {
    const Index count = args.rows.value_or(shape_.out_pixels());
    const Grid grid(count, shape_.group_outputs(), kernel_.tile.nr, workers.worth_using(cycles()));
    const Index period = shape_.out_width() * (cuts_rows_ ? 1 : shape_.out_height());
    workers.run(grid.parts(), [&](int worker) {
      const Part part{args,
                      {kernels_, args, shape_.out_channels, workers.scratch(worker)},
                      workers.scratch<std::byte>(worker),
                      grid.columns(worker),
                      args.input_zero + (problem_.input_type == DataType::int8 ? flip_ : -flip_)};
      auto* starts = part.at<std::uint32_t>(starts_at_);
      const auto minus_zero = static_cast<std::uint32_t>(-part.zero);
      for (const std::uint32_t sum : panels_.column_sums()) *starts++ = minus_zero * sum;
      std::fill_n(starts, vector_slack, 0);

      const Range share = grid.rows(worker);
      for (Range pixels{share.begin, share.begin}; pixels.end < share.end;) {
        pixels = {pixels.end,
                  std::min({share.end, pixels.end + block_pixels_, round_up(pixels.end + 1, period)})};
        for (Index group = 0; group < shape_.groups; ++group) compute(part, pixels, group);
      }
    });
  }

  [[nodiscard]] std::string algorithm() const override { return "int8 direct"; }
  [[nodiscard]] std::size_t packed_bytes() const override { return panels_.bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }

  [[nodiscard]] double cycles() const override {
    const Index vectors = shape_.groups * ceil_div(shape_.group_outputs(), kernel_.lanes);
    constexpr double finishing = 4;
    const double each = static_cast<double>(panels_.depth()) / (2 * kernel_.speed) + finishing;
    return with_weight_traffic(static_cast<double>(shape_.out_pixels()) * static_cast<double>(vectors) * each,
                               static_cast<double>(packed_bytes()));
  }

 private:
  /// The rows whose sums wait in L1 to be finished together.
  static constexpr Index chunk_rows = 64;

  /// One worker's share.
  struct Part {
    const IntegerArgs& args;
    IntegerOutput output;
    std::byte* scratch;
    Range columns;
    std::int32_t zero;  ///< of A as the kernel sees it

    template <class T>
    [[nodiscard]] T* at(Index offset) const {
      return reinterpret_cast<T*>(scratch + offset);
    }
  };

  /// Some pixels of one image.
  void compute(const Part& part, Range pixels, Index group) const {
    const Index* rows = part.at<Index>(rows_at_);
    IntegerBlock block{.a = feed(part, pixels, group),
                       .taps = taps_.data(),
                       .tap_count = std::ssize(taps_),
                       .steps = panels_.steps(),
                       .sums = part.at<std::int32_t>(sums_at_)};
    const auto for_each_chunk = [&](const auto& finish) {
      for_each_block(
          {0, pixels.size()}, even_block(pixels.size(), chunk_rows, kernel_.tile.mr), [&](Range chunk) {
            block.m = chunk.size();
            block.rows = rows + chunk.begin;
            kernel_.multiply(block);
            block.ahead +=
                block.ahead_step * ceil_div(block.m, kernel_.tile.mr) * block.tap_count * block.steps;
            finish(chunk);
          });
    };

    const bool has_zero_points = !panels_.zero_points().empty();
    auto* row_sums = part.at<std::uint32_t>(row_sums_at_);
    if (has_zero_points) {
      block.n = kernel_.lanes;
      block.b = panels_.ones();
      block.start = part.at<std::int32_t>(starts_at_) + shape_.out_channels;
      for_each_chunk([&](Range chunk) {
        for (Index i = 0; i < chunk.size(); ++i) row_sums[chunk.begin + i] = block.sums[i * block.n];
      });
    }

    const Index first_channel = group * shape_.group_outputs();
    for_each_block(part.columns, kernel_.tile.nr, [&](Range panel) {
      const Range channels{first_channel + panel.begin, first_channel + panel.end};
      block.n = round_up(panel.size(), kernel_.lanes);
      block.b = panels_.panel(group, panel.begin);
      block.start = part.at<std::int32_t>(starts_at_) + channels.begin;
      // The next panel arrives while this one is used.
      block.ahead = reinterpret_cast<std::uintptr_t>(block.b + block.n * panels_.depth());
      block.ahead_step = std::min<Index>(
          ceil_div(block.n * kernel_.group, ceil_div(pixels.size(), kernel_.tile.mr)), cache_line);
      for_each_chunk([&](Range chunk) {
        if (has_zero_points) remove_zero_points(block, row_sums + chunk.begin, channels);
        part.output.write({.integers = block.sums, .row_stride = block.n},
                          {pixels.begin + chunk.begin, pixels.begin + chunk.end}, channels);
      });
    });
  }

  void remove_zero_points(const IntegerBlock& block, const std::uint32_t* row_sums, Range channels) const {
    const std::int32_t* zeros = panels_.zero_points().data() + channels.begin;
    for (Index i = 0; i < block.m; ++i) {
      auto* sums = reinterpret_cast<std::uint32_t*>(block.sums) + i * block.n;
      const std::uint32_t row_sum = row_sums[i];
      for (Index j = 0; j < channels.size(); ++j) sums[j] -= row_sum * static_cast<std::uint32_t>(zeros[j]);
    }
  }

  /// Lists where each pixel's first tap lies, and returns what those offsets count from.
  const std::byte* feed(const Part& part, Range pixels, Index group) const {
    const ImageStrides& input = problem_.input;
    const Index width = shape_.out_width();
    const Index per_image = shape_.out_height() * width;
    const Range ys{pixels.begin % per_image / width, (pixels.end - 1) % per_image / width + 1};
    const Range xs =
        ys.size() > 1 ? Range{0, width} : Range{pixels.begin % width, (pixels.end - 1) % width + 1};

    auto* rows = part.at<Index>(rows_at_);
    for_each_row_span(shape_, pixels, [&](const RowSpan& span) {
      for (Index x = span.x.begin; x < span.x.end; ++x) {
        *rows++ = (span.y - ys.begin) * shape_.y.stride * row_stride_ +
                  (x - xs.begin) * shape_.x.stride * pixel_stride_;
      }
    });
    *rows = 0;

    const std::uint8_t* image = part.args.input + pixels.begin / per_image * input.image +
                                group * shape_.group_inputs() * input.channel;
    const Range band_y = reach(shape_.y, ys);
    const Range band_x = reach(shape_.x, xs);
    if (in_place_)
      return reinterpret_cast<const std::byte*>(image + band_y.begin * input.row +
                                                band_x.begin * input.pixel);
    // A filter of one row never reads those that its stride passes over.
    for (Index y = band_y.begin; y < band_y.end; y += shape_.y.size == 1 ? shape_.y.stride : 1) {
      const std::uint8_t* from = inside(y, shape_.height) ? image + y * input.row : nullptr;
      const Index offset = (y - band_y.begin) * row_stride_;
      if (element_bytes_ == 1) {
        copy_row(from, band_x, part.zero, part.at<std::uint8_t>(band_at_) + offset);
      } else {
        copy_row(from, band_x, part.zero, part.at<std::int16_t>(band_at_) + offset);
      }
    }
    return part.at<std::byte>(band_at_);
  }

  /// A row that is null is all padding.
  template <class Element>
  void copy_row(const std::uint8_t* row, Range xs, std::int32_t zero, Element* to) const {
    const ImageStrides input = problem_.input;
    const Index inputs = shape_.group_inputs();
    const Index first = std::clamp<Index>(0, xs.begin, xs.end);
    const Index count = row != nullptr ? std::clamp(shape_.width, first, xs.end) - first : 0;
    to = std::fill_n(to, (first - xs.begin) * inputs, static_cast<Element>(zero));
    std::fill_n(to + count * inputs, (xs.end - first - count) * inputs, static_cast<Element>(zero));
    if (count == 0) return;

    const std::uint8_t* from = row + first * input.pixel;
    const std::uint8_t flip = flip_;
    if ((input.channel == 1 || inputs == 1) && input.pixel == inputs) {
      kernel_.convert(from, count * inputs, flip, reinterpret_cast<std::byte*>(to));
    } else if (input.channel == 1) {
      for (Index x = 0; x < count; ++x) {
        kernel_.convert(from + x * input.pixel, inputs, flip, reinterpret_cast<std::byte*>(to + x * inputs));
      }
    } else {
      for (Index channel = 0; channel < inputs; ++channel) {
        for (Index x = 0; x < count; ++x) {
          to[x * inputs + channel] =
              static_cast<Element>(from[channel * input.channel + x * input.pixel] ^ flip);
        }
      }
    }
  }

  const KernelTable& kernels_;
  const IntegerKernel& kernel_;
  IntegerProblem problem_;
  const ConvShape& shape_;
  IntegerPanels panels_;
  Index element_bytes_;
  std::uint8_t flip_;  ///< turns signed bytes into unsigned ones, or back, by moving them 128 levels
  bool in_place_;
  /// Whether a block of pixels is part of one row. Otherwise it is part of one image.
  bool cuts_rows_;
  Index block_pixels_;
  /// Of A, in the band or in place.
  Index row_stride_;
  Index pixel_stride_;
  std::vector<Index> taps_;

  /// Places in each worker's scratch.
  Index starts_at_;
  Index sums_at_;
  Index row_sums_at_;
  Index rows_at_;
  Index band_at_;
  Index workspace_bytes_ = 0;
};

}  // namespace

IntegerProblem product_as_convolution(GemmShape shape, Index a_stride, DataType type) {
  return {{{.width = shape.m, .in_channels = shape.k, .out_channels = shape.n}, {0, 0, a_stride, 1}}, type};
}

std::unique_ptr<IntegerConvolution> make_integer_convolution(const KernelTable& kernels,
                                                             const IntegerProblem& problem) {
  validate(problem.shape);
  if (auto depthwise = make_integer_depthwise(kernels, problem)) return depthwise;
  return std::make_unique<IntegerDirect>(kernels, problem);
}

}  // namespace tilefold
