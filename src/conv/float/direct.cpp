// Direct convolution: the kernel reads input pixels where they lie, so they are never copied.
#include <limits>
#include <vector>

#include "conv/algorithms.hpp"
#include "conv/float/lowered.hpp"
#include "conv/pixels.hpp"
#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"

namespace tilefold {
namespace {

/// Each pixel is a row of A as it stands.
class Pointwise : public LoweredConvolution {
 public:
  using LoweredConvolution::LoweredConvolution;

  [[nodiscard]] std::string algorithm() const override { return "direct"; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return 0; }

 protected:
  void compute(Part& part) const override {
    multiply(part.product, part.pixels, part.columns, [&](Range pixels, Range depth, GemmBlock& block) {
      block.a = part.input + pixels.begin * problem_.input.pixel + depth.begin;
      block.a_stride = problem_.input.pixel;
    });
  }

  [[nodiscard]] double feed_cycles() const override { return 0; }
};

/// Scales a copy of the weights by each image's gate, which beats scaling the pixels where they are many.
class Gated final : public Pointwise {
 public:
  using Pointwise::Pointwise;

  [[nodiscard]] std::string algorithm() const override { return "direct, gated"; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return packed_bytes(); }

 private:
  [[nodiscard]] Index image_pixels() const { return problem_.shape.height * problem_.shape.width; }

  void compute(Part& part) const override {
    Part scaled = part;
    scaled.product.packed_b = part.scratch;
    Range& image = part.rows_in_scratch;  // the pixels for which the copy holds
    for (Index next = part.pixels.begin; next < part.pixels.end; next = image.end) {
      if (next >= image.end) {
        const Index index = next / image_pixels();
        image = {index * image_pixels(), (index + 1) * image_pixels()};
        scale_weights(part, part.gate + index * panels_.k());
      }
      scaled.pixels = {next, std::min(part.pixels.end, image.end)};
      Pointwise::compute(scaled);
    }
  }

  void scale_weights(const Part& part, const float* gate) const {
    const KernelTable& kernels = panels_.kernels();
    for (Range depth = panels_.depth_block(0); depth.size() > 0; depth = panels_.depth_block(depth.end)) {
      for_each_block(part.columns, panels_.tile().nr, [&](Range panel) {
        const Index offset = panels_.offset(depth, panel.begin);
        const Index width = round_up(panel.size(), kernels.lanes);
        kernels.binary(BinaryOp::multiply, {part.product.packed_b + offset, width, 1},
                       {gate + depth.begin, 1, 0}, {part.scratch + offset, width, depth.size(), width});
      });
    }
  }

  [[nodiscard]] double feed_cycles() const override {
    // No arithmetic hides the reading of the weights here.
    return with_weight_traffic(0, static_cast<double>(packed_bytes())) / static_cast<double>(image_pixels());
  }
};

/// A table gives, for each output pixel and filter tap, the input pixel under it.
class Direct final : public LoweredConvolution {
 public:
  using LoweredConvolution::LoweredConvolution;

  void prepare(const Weights& weights) override {
    LoweredConvolution::prepare(weights);
    offsets_ = Buffer(table_bytes());
    auto* next = offsets_.data<std::int32_t>();
    for_each_row_span(problem_.shape, {0, problem_.shape.out_pixels()}, [&](const RowSpan& span) {
      for (Index x = span.x.begin; x < span.x.end; ++x) next = write_taps(span.image, span.y, x, next);
    });
  }

  [[nodiscard]] std::string algorithm() const override { return "direct"; }
  [[nodiscard]] std::size_t packed_bytes() const override {
    return LoweredConvolution::packed_bytes() + table_bytes();
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return 0; }

 private:
  [[nodiscard]] std::size_t table_bytes() const {
    return checked_product({problem_.shape.out_pixels(), problem_.shape.taps()}) * sizeof(std::int32_t);
  }

  std::int32_t* write_taps(Index image, Index out_y, Index out_x, std::int32_t* to) const {
    const ConvShape& shape = problem_.shape;
    const ImageStrides& strides = problem_.input;
    for (Index tap_y = 0; tap_y < shape.y.size; ++tap_y) {
      for (Index tap_x = 0; tap_x < shape.x.size; ++tap_x) {
        const Index y = input_position(shape.y, out_y, tap_y);
        const Index x = input_position(shape.x, out_x, tap_x);
        *to++ = inside(y, shape.height) && inside(x, shape.width)
                    ? static_cast<std::int32_t>(image * strides.image + y * strides.row + x * strides.pixel)
                    : padding_tap;
      }
    }
    return to;
  }

  void compute(Part& part) const override {
    const Index channels = problem_.shape.group_inputs();
    const Index taps = problem_.shape.taps();
    // A block of depth is some whole taps, or a part of one.
    multiply(part.product, part.pixels, part.columns, [&](Range pixels, Range depth, GemmBlock& block) {
      block.mode = RowMode::taps;
      block.a = part.input + depth.begin % channels;
      block.a_stride = taps;
      block.offsets = offsets_.data<std::int32_t>() + pixels.begin * taps + depth.begin / channels;
      block.segment = std::min(channels, depth.size());
    });
  }

  [[nodiscard]] double feed_cycles() const override {
    // Every panel looks each tap up again.
    return 0.7 * static_cast<double>(problem_.shape.taps() * ceil_div(panels_.n(), panels_.tile().nr));
  }

  Buffer offsets_;
};

/// Whether the table would be large, and larger than the input and output, as under a long filter on audio.
bool table_dominates(const ConvShape& shape) {
  constexpr Index large = Index{1} << 24;
  return shape.taps() > shape.in_channels + shape.out_channels && shape.out_pixels() > large / shape.taps();
}

}  // namespace

std::unique_ptr<Convolution> make_direct(const KernelTable& kernels, const ConvProblem& problem) {
  const ConvShape& shape = problem.shape;
  if (!problem.channels_last() || problem.gated) return nullptr;
  if (is_pointwise(shape)) return std::make_unique<Pointwise>(kernels, problem);
  const double extent = static_cast<double>(shape.batch * shape.height * shape.width) *
                        static_cast<double>(problem.input.pixel);
  if (extent > std::numeric_limits<std::int32_t>::max() || reads_any_layout(shape) || table_dominates(shape))
    return nullptr;
  return std::make_unique<Direct>(kernels, problem);
}

std::unique_ptr<Convolution> make_gated(const KernelTable& kernels, const ConvProblem& problem) {
  if (!problem.channels_last() || !problem.gated) return nullptr;
  return std::make_unique<Gated>(kernels, problem);
}

}  // namespace tilefold
