// Depthwise convolution of 8-bit values, for the ISAs and layers that byte_depthwise.cpp does not serve.
// Floats hold its sums exactly, so the float kernel computes them, on a band of rows at a time.
#include <algorithm>

#include "conv/algorithms.hpp"
#include "conv/pixels.hpp"
#include "core/bytes.hpp"
#include "core/cpu.hpp"
#include "core/error.hpp"

namespace tilefold {
namespace {

/// So many products of 255 by 255 stay below 2^24.
constexpr Index most_exact_taps = 258;

class IntegerDepthwise final : public Convolution {
 public:
  IntegerDepthwise(const KernelTable& kernels, const ConvProblem& problem)
      : kernels_(kernels), problem_(problem), row_size_(problem.shape.width * problem.shape.groups) {
    const ConvShape& shape = problem.shape;
    const Index rows_that_fit = host_cpu().l2.bytes / 4 / Index{sizeof(float)} / row_size_;
    band_rows_ = std::min(std::max(rows_that_fit, 2 * shape.y.span()),
                          shape.y.pad_begin + shape.height + shape.y.pad_end);
  }

  void prepare(const Weights& weights) override {
    const ConvShape& shape = problem_.shape;
    const std::string form =
        concat("integer depthwise ", Shape(weights.zero_points.begin(), weights.zero_points.end()));
    packed_ = weights.packed(form, packed_bytes(), [&](const Buffer& packed) {
      for (Index channel = 0; channel < shape.groups; ++channel) {
        for (Index tap = 0; tap < shape.taps(); ++tap) {
          const std::int32_t weight =
              byte_value(weights.elements<std::uint8_t>()[channel * shape.taps() + tap], weights.type);
          packed.data<float>()[tap * shape.groups + channel] =
              static_cast<float>(weight - weights.zero_points[channel]);
        }
      }
    });
  }

  void run(const ConvArgs& args, const Workers& workers) const override {
    const ConvShape& shape = problem_.shape;
    const Index height = shape.out_height();
    const Index rows = shape.batch * height;
    const Index rows_per_band = (band_rows_ - shape.y.span()) / shape.y.stride + 1;
    const Range all = args.rows(shape);
    const IntegerTarget target = args.integer_target();
    workers.parallel_for(all.size(), cycles() / static_cast<double>(rows), [&](Range share, int worker) {
      share = share.shifted(all.begin);
      const IntegerOutput output(kernels_, target, shape.groups, workers.scratch(worker));
      float* sums = workers.scratch(worker) + IntegerOutput::scratch_floats(shape.groups);
      for (Range band{share.begin, share.begin}; band.end < share.end;) {
        band = {band.end, std::min({share.end, band.end + rows_per_band, round_up(band.end + 1, height)})};
        compute(args, output, band, sums);
      }
    });
  }

  [[nodiscard]] std::string algorithm() const override { return "int8 depthwise"; }
  [[nodiscard]] std::size_t packed_bytes() const override {
    return problem_.shape.weight_count() * sizeof(float);
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return (IntegerOutput::scratch_floats(problem_.shape.groups) + sums_size() +
            checked_product({band_rows_, row_size_})) *
           sizeof(float);
  }
  [[nodiscard]] double cycles() const override {
    return problem_.shape.flops() / static_cast<double>(kernels_.lanes);
  }

 private:
  [[nodiscard]] Index sums_size() const {
    return round_up(problem_.shape.out_width() * problem_.shape.groups + vector_slack, 16);
  }

  /// Some output rows of one image.
  void compute(const ConvArgs& args, const IntegerOutput& output, Range rows, float* sums) const {
    const ConvShape& shape = problem_.shape;
    const ImageStrides& input = problem_.input;
    const Index channels = shape.groups;
    const Index width = shape.out_width();
    const Index image = rows.begin / shape.out_height() * input.image;
    float* band = sums + sums_size();
    const Index top = input_position(shape.y, rows.begin % shape.out_height());
    Index filled = top;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Range all{row * width, (row + 1) * width};
      if (args.region.marks != nullptr && first_marked_run(args.region.marks, all).size() == 0) continue;
      const Index first = input_position(shape.y, row % shape.out_height());
      for (filled = std::max(filled, first); filled < first + shape.y.span(); ++filled) {
        float* to = band + (filled - top) * row_size_;
        if (inside(filled, shape.height)) {
          kernels_.bytes.dequantize(args.input_at<std::uint8_t>(image + filled * input.row), input.pixel,
                                    {problem_.type, 1, args.scaling.input_zero},
                                    {to, channels, shape.width, channels});
        } else {
          std::fill_n(to, row_size_, 0.0F);
        }
      }
      kernels_.depthwise({.input = band + (first - top) * row_size_,
                          .input_width = shape.width,
                          .pixel_stride = channels,
                          .row_stride = row_size_ * shape.y.dilation,
                          .rows = shape.y.size,
                          .channels = channels,
                          .weights = packed_->data<float>(),
                          .taps = shape.x.size,
                          .stride = shape.x.stride,
                          .dilation = shape.x.dilation,
                          .first_column = -shape.x.pad_begin,
                          .output = sums,
                          .output_stride = channels,
                          .count = width});
      output.write({.floats = sums, .row_stride = channels}, all, {0, channels});
      output.look_up(all, {0, channels});
    }
  }

  const KernelTable& kernels_;
  ConvProblem problem_;
  Index row_size_;
  Index band_rows_;
  PackedWeights packed_;
};

}  // namespace

std::unique_ptr<Convolution> make_integer_depthwise(const KernelTable& kernels, const ConvProblem& problem) {
  const ConvShape& shape = problem.shape;
  if (!is_depthwise(shape) || problem.input.channel != 1 || shape.taps() > most_exact_taps) return nullptr;
  return std::make_unique<IntegerDepthwise>(kernels, problem);
}

}  // namespace tilefold
