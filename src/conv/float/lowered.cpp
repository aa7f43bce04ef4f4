#include "conv/float/lowered.hpp"

#include <vector>

#include "core/error.hpp"
#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"

namespace tilefold {

void reorder_filters(const KernelTable& kernels, const ConvShape& shape, const float* weights, Range channels,
                     float* to) {
  const Index inputs = shape.group_inputs();
  const Index size = inputs * shape.taps();
  for (Index channel = channels.begin; channel < channels.end; ++channel, to += size) {
    copy_block(kernels, {weights + channel * size, 1, shape.taps()}, {to, inputs, shape.taps(), inputs});
  }
}

LoweredConvolution::LoweredConvolution(const KernelTable& kernels, const ConvProblem& problem)
    : problem_(problem),
      panels_(kernels, problem.shape.taps() * problem.shape.group_inputs(), problem.shape.group_outputs(),
              problem.shape.taps() > 1 ? problem.shape.group_inputs() : 1) {}

void LoweredConvolution::prepare(const Weights& weights) {
  const ConvShape& shape = problem_.shape;
  const auto pack = [&](const Buffer& packed) {
    // A panel at a time, so that the reordered filters are still in cache when they are packed.
    std::vector<float> filters(static_cast<std::size_t>(panels_.tile().nr * panels_.k()));
    for (Index group = 0; group < shape.groups; ++group) {
      for_each_block({0, panels_.n()}, panels_.tile().nr, [&](Range panel) {
        const Range channels{group * panels_.n() + panel.begin, group * panels_.n() + panel.end};
        reorder_filters(panels_.kernels(), shape, weights.elements(), channels, filters.data());
        for (Range depth = panels_.depth_block(0); depth.size() > 0; depth = panels_.depth_block(depth.end)) {
          panels_.pack_block(
              {filters.data(), 1, panels_.k()}, depth, {0, panel.size()}, weights.scales_of(channels),
              packed.data<float>() + group * panels_.size() + panels_.offset(depth, panel.begin));
        }
      });
    }
  };
  packed_ = weights.packed(form(), packed_bytes(), pack);
}

void LoweredConvolution::run(const ConvArgs& args, const Workers& workers) const {
  const ConvShape& shape = problem_.shape;
  const Range all = args.rows(shape).scaled(shape.out_width());
  const double work = cycles_to_share(workers, all.size(), shape.out_pixels());
  const Grid grid(all.size(), panels_.n(), panels_.tile().nr, workers.worth_using(work));
  // Groups share cache lines, so all of them pass over a block of pixels while it is in L2.
  const Index in_l2 = shape.groups > 1 ? lines_in_l2(shape.in_channels + shape.out_channels) : max_size;
  const Index most = std::min(in_l2, most_pixels());

  grid.run(workers, work, [&](Range rows, Range columns, int worker) {
    std::int32_t table[table_size];
    Range in_scratch;
    const auto compute_groups = [&](Range pixels) {
      for (Index group = 0; group < shape.groups; ++group) {
        Part part{.args = &args,
                  .product = {.panels = &panels_,
                              .packed_b = packed_->data<float>() + group * panels_.size(),
                              .c = args.output_at(pixels.begin, group * panels_.n()),
                              .c_stride = args.output_stride,
                              .epilogue = args.epilogue_at(pixels.begin, group * panels_.n()),
                              .first_row = pixels.begin},
                  .first_input = group * shape.group_inputs() * problem_.input.channel,
                  .pixels = pixels,
                  .columns = columns,
                  .scratch = workers.scratch(worker),
                  .table = table,
                  .in_scratch = in_scratch};
        compute(part);
      }
    };
    for_each_marked_run(args.region.marks, rows.shifted(all.begin), [&](Range run) {
      for_each_block(run, run.size() > most ? even_block(run.size(), most, panels_.tile().mr) : most,
                     compute_groups);
    });
  });
}

std::string LoweredConvolution::form() const {
  return concat("lowered ", problem_.shape.groups, " groups ", problem_.shape.taps(), " taps ",
                panels_.form());
}

std::size_t LoweredConvolution::packed_bytes() const {
  return checked_product({problem_.shape.groups, panels_.size()}) * sizeof(float);
}

double LoweredConvolution::cycles() const {
  const ConvShape& shape = problem_.shape;
  const Index pixels = shape.out_pixels();
  const double group =
      computed_share() * panels_.cycles(pixels) + static_cast<double>(pixels) * feed_cycles();
  return static_cast<double>(shape.groups) *
         with_weight_traffic(group, static_cast<double>(panels_.size()) * sizeof(float));
}

}  // namespace tilefold
