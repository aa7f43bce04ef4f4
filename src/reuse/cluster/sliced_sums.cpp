#include "reuse/cluster/sliced_sums.hpp"

#include "gemm/copy.hpp"

namespace tilefold {
namespace {

Buffer floats(Index count, Index each) { return Buffer(checked_product({count, each}) * sizeof(float)); }

}  // namespace

SlicedSums::SlicedSums(const ClusterPlan& plan)
    : plan_(plan),
      tiles_(plan.tiling.count()),
      patches_(floats(tiles_ + ClusterPlan::chunk, plan.patch_size())),
      results_(floats(2 * tiles_ + ClusterPlan::chunk, plan.result_size())),
      sums_(floats(tiles_, plan.result_size())),
      terms_(static_cast<std::size_t>(tiles_ * plan.slices)),
      clusters_(plan.kinds.size()),
      members_(plan.kinds.size()),
      ones_(static_cast<std::size_t>(plan.slices), 1.0F),
      wanted_(static_cast<std::size_t>(ClusterPlan::chunk * plan.tiling.y.tile * plan.tiling.x.tile), 1) {
  wanted_.resize(2 * wanted_.size());
}

void SlicedSums::begin() { results_used_ = term_count_ = 0; }

/// A representative is its cluster's first member where members are checked against it, and otherwise their
/// mean.
Index SlicedSums::gather(const float* input, const Grouping& grouping) {
  std::int32_t count = 0;
  for (Index tile = 0; tile < tiles_; ++tile) {
    const Index leader = grouping.leader(tile);
    if (leader == Grouping::stored) continue;
    const std::int32_t cluster = clusters_[tile] = leader == tile ? count++ : clusters_[leader];
    if (leader == tile) {
      std::fill_n(patch(cluster), plan_.patch_size(), 0.0F);
      members_[cluster] = 0;
    }
    if (leader != tile && plan_.verified) continue;
    grouping.add_patch(input, tile, patch(cluster));
    ++members_[cluster];
  }
  if (!plan_.verified) {
    const Block all{patch(0), plan_.patch_size(), count, plan_.patch_size()};
    plan_.kernels->binary(BinaryOp::divide, view_of(all), {members_.data(), 1, 0}, all);
  }
  return count;
}

void SlicedSums::add(Index slice, const float* input, const Grouping& grouping, TileStore& store,
                     const Workers& workers) {
  const Index count = gather(input, grouping);
  if (results_used_ + count > 2 * tiles_) {
    workers.parallel_for(tiles_, plan_.costs.overhead, [&](Range share, int /*worker*/) {
      for (Index tile = share.begin; tile < share.end; ++tile) sum_terms(tile);
    });
    term_count_ = 1;
    results_used_ = 0;
  }
  const Index tile_pixels = plan_.tiling.y.tile * plan_.tiling.x.tile;
  for_each_block({0, count}, ClusterPlan::chunk, [&](Range chunk) {
    plan_.slice_convolutions[slice]->run(
        {.input = patch(chunk.begin),
         .output = result(chunk.begin),
         .output_stride = plan_.problem.shape.out_channels,
         .region = {.marks = wanted_.data() + (ClusterPlan::chunk - chunk.size()) * tile_pixels}},
        workers);
  });

  for (Index tile = 0; tile < tiles_; ++tile) {
    const Index leader = grouping.leader(tile);
    const std::uint64_t key = grouping.key(tile);
    terms_[tile * plan_.slices + term_count_] =
        leader == Grouping::stored ? store.result(key) : result(clusters_[tile]);
    if (leader == tile && store.claim(key)) {
      std::copy_n(patch(clusters_[tile]), plan_.patch_size(), store.patch(key));
      std::copy_n(result(clusters_[tile]), plan_.result_size(), store.result(key));
    }
  }
  ++term_count_;
  results_used_ += count;
}

const float* SlicedSums::sum_terms(Index tile) {
  const float** terms = &terms_[tile * plan_.slices];
  float* sum = sums_.data<float>() + tile * plan_.result_size();
  plan_.kernels->blend(terms, ones_.data(), term_count_, sum, plan_.result_size());
  return terms[0] = sum;
}

void SlicedSums::finish(const ConvArgs& args, const Workers& workers) {
  workers.parallel_for(tiles_, plan_.costs.overhead, [&](Range share, int /*worker*/) {
    for (Index tile = share.begin; tile < share.end; ++tile) {
      write_tile(args, tile, term_count_ == 1 ? terms_[tile * plan_.slices] : sum_terms(tile));
    }
  });
}

void SlicedSums::write_tile(const ConvArgs& args, Index tile, const float* sums) const {
  const Index channels = plan_.problem.shape.out_channels;
  plan_.tiling.for_each_output_row(tile, [&](Index row, Range pixels) {
    apply_epilogue(*plan_.kernels, args.epilogue_at(pixels.begin),
                   {sums + row * plan_.tiling.x.tile * channels, channels},
                   {args.output_at(pixels.begin), args.output_stride, pixels.size(), channels});
  });
}

}  // namespace tilefold
