#include "ops/convolution/separable_pool.hpp"

#include <algorithm>
#include <array>

#include "gemm/copy.hpp"
#include "gemm/long_sums.hpp"
#include "ops/convolution/planar_pool.hpp"
#include "ops/engines/sliding.hpp"

namespace tilefold::ops {
namespace {

struct SeparablePool {
  std::array<AxisFootprint, 3> axes;
  /// One for each output slice and row, and merged ones for the columns.
  std::array<std::vector<Stretch>, 3> stretches;
  PoolOp reduction;
  Index channels;
  Index in_stride;
  Index out_stride;

  /// `line` counts the output's rows through all slices and images.
  void compute(const RunContext& run, Index line, float* merged) const {
    const auto& [z, y, x] = axes;
    const Stretch& slice = stretches[0][static_cast<std::size_t>(line / y.outputs % z.outputs)];
    const Stretch& row = stretches[1][static_cast<std::size_t>(line % y.outputs)];
    const Index row_size = x.inputs * in_stride;
    const Index top =
        (line / y.outputs / z.outputs * z.inputs + slice.first_input) * y.inputs + row.first_input;
    // Larger steps are never taken, and could overflow.
    const PoolWindows across{.op = reduction,
                             .input = run.input_at(0, top * row_size),
                             .step = in_stride,
                             .height = slice.taps,
                             .width = row.taps,
                             .row_stride = std::min(z.window.dilation, z.inputs) * y.inputs * row_size,
                             .pixel_stride = std::min(y.window.dilation, y.inputs) * row_size};
    const Block pixels =
        in_stride == channels ? Block{merged, 0, 1, row_size} : Block{merged, channels, x.inputs, channels};
    reduction == PoolOp::sum ? sum_windows(run.kernels, across, pixels) : run.kernels.pool(across, pixels);

    for (const Stretch& part : stretches[2]) {
      const float divisor = static_cast<float>(slice.divisor) * static_cast<float>(row.divisor) *
                            static_cast<float>(part.divisor);
      const Block to{run.output_at((line * x.outputs + part.first_output) * out_stride), out_stride,
                     part.outputs, channels};
      pool_along(run.kernels, merged + part.first_input * channels, part.taps, divisor, to,
                 merged + x.inputs * channels);
    }
  }

  /// With few channels, it is faster to pool at every pixel of a short stride, and then to choose.
  void pool_along(const KernelTable& kernels, const float* first, Index taps, float divisor, const Block& to,
                  float* spare) const {
    const AxisFootprint& x = axes[2];
    const Index step = std::min(x.window.stride, x.inputs) * channels;
    const PoolWindows along{.op = reduction,
                            .input = first,
                            .step = step,
                            .width = taps,
                            .pixel_stride = std::min(x.window.dilation, x.inputs) * channels};
    const bool is_dense = step == channels && to.row_stride == channels;
    const bool chooses = !is_dense && step <= kernels.lanes && 2 * channels <= kernels.lanes;
    const Block block =
        is_dense || chooses ? Block{chooses ? spare : to.data, 0, 1, (to.rows - 1) * step + channels} : to;
    reduction == PoolOp::sum ? average_windows(kernels, along, divisor, block) : kernels.pool(along, block);
    for (Index channel = 0; chooses && channel < channels; ++channel) {
      for (Index i = 0; i < to.rows; ++i) to.data[i * to.row_stride + channel] = spare[i * step + channel];
    }
  }
};

}  // namespace

Kernel pool_separably(OpContext& op, std::vector<AxisFootprint> axes, PoolOp reduction, bool counts_padding) {
  const Value& input = op.input(0);
  axes.insert(axes.begin(), 3 - axes.size(), {});
  SeparablePool pool{
      {axes[0], axes[1], axes[2]},       {}, reduction, input.shape[1], required_pixel_stride(input),
      required_pixel_stride(op.output())};
  for (std::size_t axis = 0; axis < 3; ++axis)
    pool.stretches[axis] = stretches_of(axes[axis], counts_padding, axis == 2);
  const Index row_size = axes[2].inputs * pool.channels;
  op.info.scratch_bytes = 2 * row_size * sizeof(float);
  const double taps = static_cast<double>(axes[0].window.size) * static_cast<double>(axes[1].window.size) +
                      static_cast<double>(axes[2].window.size);
  return [pool = std::move(pool), slices = input.shape[0] * axes[0].outputs,
          cycles = static_cast<double>(row_size) * taps / 6](const RunContext& run) {
    const Index width = pool.axes[2].outputs;
    const Range all = run.region.rows(slices, pool.axes[1].outputs);
    run.workers.parallel_for(all.size(), cycles, [&](Range share, int worker) {
      for (Index line = all.begin + share.begin; line < all.begin + share.end; ++line) {
        if (run.region.marks == nullptr ||
            first_marked_run(run.region.marks, Range{line, line + 1}.scaled(width)).size() > 0)
          pool.compute(run, line, run.workers.scratch(worker));
      }
    });
  };
}

}  // namespace tilefold::ops
