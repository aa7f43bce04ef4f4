#include "reuse/cluster/copied_pixels.hpp"

#include <numeric>

#include "gemm/copy.hpp"

namespace tilefold {

CopiedPixels::CopiedPixels(const ClusterPlan& plan)
    : plan_(plan), origins_(static_cast<std::size_t>(plan.in_place() ? plan.tiling.output_pixels() : 0)) {}

void CopiedPixels::note(const ConvArgs& args, const Grouping& grouping) {
  output_ = args.output_at(0);
  stride_ = args.output_stride;
  const Tiling& tiling = plan_.tiling;
  const Index across = tiling.x.count;
  const Index width = tiling.x.outputs;
  for_each_tile_row(tiling, [&](Index /*image*/, Index y, Index first) {
    const Index top = tiling.first_output(first);
    for (Index x = 0; x < across; ++x) {
      const Index leader = grouping.leader(first + x);
      const Range columns = tiling.x.outputs_of(x);
      const bool own = leader == first + x || leader == Grouping::stored;
      const Index origin = own ? top + columns.begin : tiling.first_output(leader);
      std::iota(&origins_[top] + columns.begin, &origins_[top] + columns.end,
                static_cast<std::int32_t>(origin));
    }
    for (Index row = 1; row < tiling.y.outputs_of(y).size(); ++row) {
      const auto below = static_cast<std::int32_t>(row * width);
      std::transform(&origins_[top], &origins_[top] + width, &origins_[top + below],
                     [=](std::int32_t origin) { return origin + below; });
    }
  });
}

void CopiedPixels::fill_in(const std::uint8_t* wanted, const Workers& workers) const {
  if (output_ == nullptr) return;
  const Index channels = plan_.problem.shape.out_channels;
  const double cycles = plan_.costs.copy / static_cast<double>(plan_.tiling.y.tile * plan_.tiling.x.tile);
  workers.parallel_for(std::ssize(origins_), cycles, [&](Range share, int /*worker*/) {
    for_each_marked_run(wanted, share, [&](Range run) {
      for (Index pixel = run.begin, count = 0; pixel < run.end; pixel += count) {
        const Index origin = origins_[pixel];
        count = 1;
        while (pixel + count < run.end && origins_[pixel + count] == origin + count) ++count;
        if (origin == pixel) continue;
        copy_block(*plan_.kernels, {output_ + origin * stride_, stride_},
                   {output_ + pixel * stride_, stride_, count, channels});
      }
    });
  });
}

}  // namespace tilefold
