#include "reuse/cluster/cluster_layer.hpp"

#include <cmath>

#include "gemm/copy.hpp"

namespace tilefold {
namespace {

constexpr int longest_rest = 15;

}  // namespace

ClusterLayer::ClusterLayer(const ClusterPlan& plan)
    : plan_(plan),
      mean_square_(Pixels(*plan.kernels, plan.problem)),
      twins_(plan),
      grouping_(plan),
      copies_(plan),
      tiles_(plan.tiling.count()),
      inputs_(plan.tiling.input_pixels()),
      outputs_(plan.in_place() ? plan.tiling.output_pixels() : 0) {
  for (Index slice = 0; slice < plan.slices; ++slice) {
    stores_.emplace_back(plan.store_slots, plan.patch_size(), plan.result_size());
  }
  if (!plan.in_place()) sliced_.emplace(plan);
  reset();
}

void ClusterLayer::read_from(ClusterLayer& source, bool is_sole_reader) {
  source_ = &source;
  source.reader_fills_in_ = is_sole_reader && plan_.in_place();
}

void ClusterLayer::reset() {
  for (TileStore& store : stores_) store.clear();
  resting_ = next_rest_ = 0;
  statistics_ = {.bytes = plan_.bytes};
}

void ClusterLayer::run(const ConvArgs& args, const Workers& workers) {
  copies_.clear();
  ++statistics_.runs;
  statistics_.tiles += static_cast<std::uint64_t>(plan_.tiling.count() * plan_.slices);
  if (resting_ > 0) {
    --resting_;
    ++statistics_.runs_aside;
    if (input_has_holes()) source_->copies_.fill_in(nullptr, workers);
    plan_.exact->run(args, workers);
    return;
  }

  const double saved_before = statistics_.saved_cycles;
  const Grouping::Input whole = survey(args.input_at(0), workers);
  if (sliced_) {
    sliced_->begin();
    for (Index slice = 0; slice < plan_.slices; ++slice) {
      const float* input = args.input_at(slice * plan_.slice_channels * plan_.problem.input.channel);
      group(slice, {input, whole.rms, whole.origins}, workers);
      sliced_->add(slice, input, grouping_, stores_[slice], workers);
    }
    sliced_->finish(args, workers);
  } else {
    group(0, whole, workers);
    run_in_place(args, workers);
  }
  const bool lost = plan_.adaptive && statistics_.saved_cycles < saved_before;
  resting_ = lost ? next_rest_ : 0;
  next_rest_ = lost ? std::min(2 * next_rest_ + 1, longest_rest) : 0;
}

bool ClusterLayer::input_has_holes() const {
  return source_ != nullptr && source_->reader_fills_in_ && source_->copies_.origins() != nullptr;
}

Grouping::Input ClusterLayer::survey(const float* input, const Workers& workers) {
  const std::int32_t* origins = source_ != nullptr ? source_->copies_.origins() : nullptr;
  twins_.find(origins);
  if (input_has_holes()) {
    plan_.hasher->mark_samples(twins_.distinct(), inputs_);
    source_->copies_.fill_in(inputs_.marks(), workers);
  }
  return {input, std::sqrt(mean_square_.of(input, nullptr, origins)), origins};
}

void ClusterLayer::group(Index slice, const Grouping::Input& input, const Workers& workers) {
  stores_[slice].begin_run();
  grouping_.assign(input, twins_, stores_[slice], workers);
  statistics_.hits += static_cast<std::uint64_t>(grouping_.hits());
  statistics_.saved_cycles += grouping_.saved_cycles();
}

void ClusterLayer::run_in_place(const ConvArgs& args, const Workers& workers) {
  const Index tiles = plan_.tiling.count();
  std::uint8_t* marks = tiles_.edit();
  for (Index tile = 0; tile < tiles; ++tile) marks[tile] = grouping_.leader(tile) == tile ? 1 : 0;
  if (input_has_holes()) {
    inputs_.fill(false);
    mark_inputs(plan_.tiling, tiles_, inputs_);
    source_->copies_.fill_in(inputs_.marks(), workers);
  }
  if (grouping_.hits() == 0) {
    plan_.exact->run(args, workers);
  } else {
    mark_outputs(plan_.tiling, tiles_, outputs_);
    ConvArgs masked = args;
    masked.region.marks = outputs_.marks();
    plan_.exact->run(masked, workers);
    copies_.note(args, grouping_);
    if (!reader_fills_in_) copies_.fill_in(nullptr, workers);
  }
  if (plan_.store_slots == 0) return;
  workers.parallel_for(tiles, plan_.costs.copy, [&](Range share, int /*worker*/) {
    for (Index tile = share.begin; tile < share.end; ++tile) {
      if (grouping_.leader(tile) == Grouping::stored) copy_from_store(args, tile);
    }
  });
  for (Index tile = 0; tile < tiles; ++tile) {
    if (grouping_.leader(tile) == tile) keep_in_store(args, tile);
  }
}

void ClusterLayer::copy_from_store(const ConvArgs& args, Index tile) const {
  const Index channels = plan_.problem.shape.out_channels;
  const float* result = stores_[0].result(grouping_.key(tile));
  plan_.tiling.for_each_output_row(tile, [&](Index row, Range pixels) {
    copy_block(*plan_.kernels, {result + row * plan_.tiling.x.tile * channels, channels},
               {args.output_at(pixels.begin), args.output_stride, pixels.size(), channels});
  });
}

void ClusterLayer::keep_in_store(const ConvArgs& args, Index tile) {
  TileStore& store = stores_[0];
  const std::uint64_t key = grouping_.key(tile);
  if (!store.claim(key)) return;
  std::fill_n(store.patch(key), plan_.patch_size(), 0.0F);
  grouping_.add_patch(args.input_at(0), tile, store.patch(key));
  const Index channels = plan_.problem.shape.out_channels;
  plan_.tiling.for_each_output_row(tile, [&](Index row, Range pixels) {
    copy_block(*plan_.kernels, {args.output_at(pixels.begin), args.output_stride},
               {store.result(key) + row * plan_.tiling.x.tile * channels, channels, pixels.size(), channels});
  });
}

}  // namespace tilefold
