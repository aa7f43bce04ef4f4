#include "reuse/cluster_layer.hpp"

#include <cmath>

#include "gemm/copy.hpp"

namespace tilefold {
namespace {

constexpr int longest_rest = 15;

}  // namespace

ClusterLayer::ClusterLayer(const ClusterPlan& plan)
    : plan_(plan),
      pixels_(*plan.kernels, plan.problem),
      grouping_(plan),
      leaders_(plan.tiling.count()),
      wanted_(plan.in_place() ? plan.tiling.output_pixels() : 0) {
  for (Index slice = 0; slice < plan.slices; ++slice) {
    stores_.emplace_back(plan.store_slots, plan.patch_size(), plan.result_size());
  }
  if (!plan.in_place()) sliced_.emplace(plan);
  reset();
}

void ClusterLayer::reset() {
  for (TileStore& store : stores_) store.clear();
  resting_ = next_rest_ = 0;
  statistics_ = {.bytes = plan_.bytes};
}

void ClusterLayer::run(const ConvArgs& args, const Workers& workers) {
  ++statistics_.runs;
  statistics_.tiles += static_cast<std::uint64_t>(plan_.tiling.count() * plan_.slices);
  if (resting_ > 0) {
    --resting_;
    ++statistics_.runs_aside;
    plan_.exact->run(args, workers);
    return;
  }

  const double saved_before = statistics_.saved_cycles;
  const float rms = std::sqrt(pixels_.mean_square(args.input));
  if (sliced_) {
    sliced_->begin();
    for (Index slice = 0; slice < plan_.slices; ++slice) {
      const float* input = args.input + slice * plan_.slice_channels * plan_.problem.input.channel;
      group(slice, input, rms, workers);
      sliced_->add(slice, input, grouping_, stores_[slice], workers);
    }
    sliced_->finish(args, workers);
  } else {
    group(0, args.input, rms, workers);
    run_in_place(args, workers);
  }
  const bool lost = plan_.adaptive && statistics_.saved_cycles < saved_before;
  resting_ = lost ? next_rest_ : 0;
  next_rest_ = lost ? std::min(2 * next_rest_ + 1, longest_rest) : 0;
}

void ClusterLayer::group(Index slice, const float* input, float rms, const Workers& workers) {
  stores_[slice].begin_run();
  grouping_.assign(input, rms, stores_[slice], workers);
  statistics_.hits += static_cast<std::uint64_t>(grouping_.hits());
  statistics_.saved_cycles += grouping_.saved_cycles();
}

void ClusterLayer::run_in_place(const ConvArgs& args, const Workers& workers) {
  const Index tiles = plan_.tiling.count();
  if (grouping_.hits() == 0) {
    plan_.exact->run(args, workers);
  } else {
    std::uint8_t* marks = leaders_.edit();
    for (Index tile = 0; tile < tiles; ++tile) marks[tile] = grouping_.leader(tile) == tile ? 1 : 0;
    mark_outputs(plan_.tiling, leaders_, wanted_);
    ConvArgs masked = args;
    masked.wanted = wanted_.marks();
    plan_.exact->run(masked, workers);
    workers.parallel_for(tiles, plan_.costs.copy, [&](Range share, int /*worker*/) {
      for (Index tile = share.begin; tile < share.end; ++tile) {
        if (marks[tile] == 0) copy_to_member(args, tile);
      }
    });
  }
  for (Index tile = 0; plan_.store_slots > 0 && tile < tiles; ++tile) {
    if (grouping_.leader(tile) == tile) keep_in_store(args, tile);
  }
}

void ClusterLayer::copy_to_member(const ConvArgs& args, Index tile) const {
  const Tiling& tiling = plan_.tiling;
  const Index channels = plan_.problem.shape.out_channels;
  const bool stored = grouping_.leader(tile) == Grouping::stored;
  const float* from = stored ? stores_[0].result(grouping_.key(tile))
                             : args.output + tiling.first_output(grouping_.leader(tile)) * args.output_stride;
  const Index pixel_stride = stored ? channels : args.output_stride;
  const Index row_stride = pixel_stride * (stored ? tiling.x.tile : tiling.x.outputs);
  tiling.for_each_output_row(tile, [&](Index row, Range pixels) {
    copy_block(
        *plan_.kernels, {from + row * row_stride, pixel_stride},
        {args.output + pixels.begin * args.output_stride, args.output_stride, pixels.size(), channels});
  });
}

void ClusterLayer::keep_in_store(const ConvArgs& args, Index tile) {
  TileStore& store = stores_[0];
  const std::uint64_t key = grouping_.key(tile);
  if (!store.claim(key)) return;
  std::fill_n(store.patch(key), plan_.patch_size(), 0.0F);
  grouping_.add_patch(args.input, tile, store.patch(key));
  const Index channels = plan_.problem.shape.out_channels;
  plan_.tiling.for_each_output_row(tile, [&](Index row, Range pixels) {
    copy_block(*plan_.kernels, {args.output + pixels.begin * args.output_stride, args.output_stride},
               {store.result(key) + row * plan_.tiling.x.tile * channels, channels, pixels.size(), channels});
  });
}

}  // namespace tilefold
