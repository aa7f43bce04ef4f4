// Three-dimensional convolution on the integer kernel.
//
// For each row of output pixels, the lines of input that its filters cover are copied one after another,
// padded with the input's zero point. Every pixel then reads the same pattern of offsets.
#include "conv/integer/volume.hpp"

#include <algorithm>
#include <vector>

#include "gemm/integer/driver.hpp"

namespace tilefold {
namespace {

/// A row of the filter is one segment, unless it is dilated.
IntegerShape product_of(const IntegerVolume& problem) {
  const ConvShape& shape = problem.slice;
  return {shape.group_outputs(),
          shape.group_inputs(),
          shape.groups,
          problem.z.window.size * shape.taps(),
          shape.x.dilation == 1 ? shape.x.size : 1,
          problem.small_weights};
}

class IntegerVolumeConvolution final : public Convolution {
 public:
  IntegerVolumeConvolution(const KernelTable& kernels, const IntegerVolume& problem)
      : problem_(problem),
        shape_(problem_.slice),
        lines_(problem.z.window.size * shape_.y.size),
        pixels_(shape_.out_pixels() * problem.z.outputs),
        driver_(kernels, product_of(problem), problem.type) {
    const Index width = shape_.out_width();
    const Index most =
        driver_.block_rows(pixels_, checked_product({lines_, shape_.group_inputs(), shape_.x.stride}));
    block_width_ = std::min(width, most);
    block_rows_ = std::max<Index>(most / width, 1);
    line_size_ = checked_product({input_span(shape_.x, {0, block_width_}).size(), shape_.group_inputs()});
    driver_.reserve(block_rows_ * block_width_, checked_product({block_rows_, lines_, line_size_}));
  }

  void prepare(const Weights& weights) override {
    const IntegerShape& product = driver_.panels().shape();
    driver_.panels().pack(weights, product.taps * product.inputs, product.taps);
    for (Index tap = 0; tap < product.taps; tap += product.segment_taps)
      segments_.push_back(tap / shape_.x.size * line_size_ +
                          tap % shape_.x.size * shape_.x.dilation * product.inputs);
  }

  void run(const ConvArgs& args, const Workers& workers) const override {
    const Index width = shape_.out_width();
    driver_.run({0, pixels_}, args.integer_target(), workers, [&](const IntegerTask& task, Range share) {
      for (Range block{share.begin, share.begin}; block.end < share.end;) {
        const Index last_row = block.end / width + block_rows_;
        block = {block.end, std::min({share.end, block.end + block_rows_ * block_width_, last_row * width})};
        for (Index group = 0; group < shape_.groups; ++group) {
          feed(args, task, block, group);
          task.multiply(task.copied(), segments_.data(), block, group);
        }
      }
    });
  }

  [[nodiscard]] std::string algorithm() const override { return IntegerDriver::algorithm(); }
  [[nodiscard]] std::size_t packed_bytes() const override { return driver_.panels().bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const override { return driver_.workspace_bytes(); }
  [[nodiscard]] double cycles() const override { return driver_.cycles(pixels_); }

 private:
  /// Copies what these pixels read, and lists where each one's first tap lies in the copy.
  void feed(const ConvArgs& args, const IntegerTask& task, Range pixels, Index group) const {
    const Index width = shape_.out_width();
    Index* offset = task.offsets();
    Index to = 0;
    for (Index row = pixels.begin / width; row * width < pixels.end; ++row, to += lines_ * line_size_) {
      const Range xs = pixels.shifted(-row * width).clamped(width);
      for (Index x = 0; x < xs.size(); ++x) *offset++ = to + x * shape_.x.stride * shape_.group_inputs();
      copy_lines(args, task, row, input_span(shape_.x, xs), group, to);
    }
  }

  /// `row` counts output rows through all slices and images. `span` is the part of each line that is read.
  void copy_lines(const ConvArgs& args, const IntegerTask& task, Index row, Range span, Index group,
                  Index to) const {
    const AxisFootprint& depth = problem_.z;
    const Index inputs = shape_.group_inputs();
    const Index slice = row / shape_.out_height();
    const Range within = span.clamped(shape_.width);
    for (Index line = 0; line < lines_; ++line, to += line_size_) {
      const Index z = input_position(depth.window, slice % depth.outputs, line / shape_.y.size);
      const Index y = input_position(shape_.y, row % shape_.out_height(), line % shape_.y.size);
      if (!inside(z, depth.inputs) || !inside(y, shape_.height) || within.size() == 0) {
        task.pad(to, span.size() * inputs);
        continue;
      }
      const Index pixel =
          ((slice / depth.outputs * depth.inputs + z) * shape_.height + y) * shape_.width + within.begin;
      const Range copied = within.shifted(-span.begin).scaled(inputs);
      task.pad(to, copied.begin);
      task.copy(args.input_at<std::uint8_t>(pixel * problem_.pixel_stride + group * inputs),
                problem_.pixel_stride, 1, within.size(), to + copied.begin);
      task.pad(to + copied.end, span.size() * inputs - copied.end);
    }
  }

  IntegerVolume problem_;
  const ConvShape& shape_;
  Index lines_;   ///< that one row of output reads
  Index pixels_;  ///< of the whole output
  IntegerDriver driver_;
  /// A block of pixels touches at most this many rows, and has at most this many pixels of each.
  Index block_rows_;
  Index block_width_;
  Index line_size_;  ///< in elements of the copy
  std::vector<Index> segments_;
};

}  // namespace

std::unique_ptr<Convolution> make_integer_volume(const KernelTable& kernels, const IntegerVolume& problem) {
  validate(problem.slice);
  return std::make_unique<IntegerVolumeConvolution>(kernels, problem);
}

}  // namespace tilefold
