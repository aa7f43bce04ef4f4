#include "reuse/cluster/grouping.hpp"

#include <numeric>

namespace tilefold {
namespace {

/// Tiles that share a key but fail the check try again among themselves.
constexpr int most_rounds = 4;
/// Below this share of a layer's cost, a gain is worth neither the error nor the broken runs of pixels.
constexpr double least_gain = 0.02;
constexpr std::int32_t vacant = -1;

}  // namespace

Grouping::Grouping(const ClusterPlan& plan)
    : plan_(plan),
      projections_(*plan.hasher),
      hashes_(plan.kinds.size()),
      faults_(plan.kinds.size()),
      leaders_(plan.kinds.size()),
      pending_(plan.kinds.size()),
      table_(2 * plan.kinds.size()) {}

void Grouping::assign(const Input& input, const Twins& twins, TileStore& store, const Workers& workers) {
  std::iota(leaders_.begin(), leaders_.end(), 0);
  std::ranges::fill(faults_, 0);
  pending_.assign(twins.distinct().begin(), twins.distinct().end());
  hits_ = std::ssize(leaders_) - std::ssize(pending_);
  checks_ = 0;
  // Rounding alone parts equal tiles by the first bound. Past the second, all tiles would share a key.
  const float distance = std::clamp(plan_.tolerance, 1e-5F, 0.02F) * input.rms;
  plan_.hasher->hash(input.slice, plan_.verified ? plan_.hasher->step_for(distance) : 0, pending_,
                     projections_, hashes_, workers);
  cluster_pending(input, store, workers);
  for (Index tile = 0; input.origins != nullptr && tile < std::ssize(leaders_); ++tile) {
    leaders_[tile] = leaders_[twins.of(tile)];
    hashes_[tile] = hashes_[twins.of(tile)];
  }
}

void Grouping::cluster_pending(const Input& input, TileStore& store, const Workers& workers) {
  const float distance = plan_.tolerance * input.rms;
  const float limit = distance * distance * static_cast<float>(plan_.slice_channels);
  if (plan_.store_slots > 0) look_in_store(input, limit, store, workers);
  const ClusterCosts& costs = plan_.costs;
  const auto worth = [&](Index tiles) {
    return static_cast<double>(tiles) * costs.gain_per_hit() >
           least_gain * costs.compute * static_cast<double>(leaders_.size());
  };
  for (int round = 0; round < most_rounds && !pending_.empty(); ++round) {
    pair_by_key();
    if (plan_.adaptive && !worth(hits_ + std::ssize(pending_))) {
      for (const std::int32_t tile : pending_) leaders_[tile] = tile;
      return;
    }
    if (plan_.verified) verify(input, limit, store, workers);
    if (settle() == 0 && plan_.adaptive) return;
  }
}

double Grouping::saved_cycles() const {
  const ClusterCosts& costs = plan_.costs;
  return static_cast<double>(hits_) * (costs.compute - costs.copy) -
         static_cast<double>(checks_) * costs.verify - static_cast<double>(leaders_.size()) * costs.overhead;
}

void Grouping::look_in_store(const Input& input, float limit, TileStore& store, const Workers& workers) {
  for (const std::int32_t tile : pending_) {
    if (store.holds(key(tile))) leaders_[tile] = stored;
  }
  if (plan_.verified) verify(input, limit, store, workers);
  for (const std::int32_t tile : pending_) {
    if (leaders_[tile] == stored) store.use(key(tile));
  }
  settle();
}

/// The first pending tile with each key leads the others, and is pending no more.
void Grouping::pair_by_key() {
  const Index size = 2 * std::ssize(pending_);
  std::fill_n(table_.begin(), size, vacant);
  const auto refined_key = [&](Index tile) { return key(tile) ^ faults_[tile]; };
  for (const std::int32_t tile : pending_) {
    const std::uint64_t wanted = refined_key(tile);
    Index bucket = bucket_of(wanted, size);
    while (table_[bucket] != vacant && refined_key(table_[bucket]) != wanted)
      bucket = bucket + 1 < size ? bucket + 1 : 0;
    if (table_[bucket] == vacant) table_[bucket] = tile;
    leaders_[tile] = table_[bucket];
  }
  std::erase_if(pending_, [&](std::int32_t tile) { return leaders_[tile] == tile; });
}

/// A pending tile that lies too far from its leader is left to itself.
void Grouping::verify(const Input& input, float limit, const TileStore& store, const Workers& workers) {
  checks_ += std::ranges::count_if(pending_, [&](std::int32_t tile) { return leaders_[tile] != tile; });
  workers.parallel_for(std::ssize(pending_), plan_.costs.verify, [&](Range share, int /*worker*/) {
    for (const std::int32_t tile : std::span(pending_).subspan(share.begin, share.size())) {
      if (leaders_[tile] == tile) continue;
      const bool in_store = leaders_[tile] == stored;
      const Patch patch = patch_of(input, tile);
      const Patch other = in_store ? patch.like(store.patch(key(tile)) + dense_offset(tile), dense_strides())
                                   : patch_of(input, leaders_[tile]);
      const std::uint32_t fault = mismatch(*plan_.kernels, patch, other, limit);
      if (fault != 0) leaders_[tile] = tile;
      // Tiles that are like each other fail alike, so this parts those that the hash could not.
      if (!in_store) faults_[tile] = faults_[tile] * 0x9e37'79b1 + fault;
    }
  });
}

Index Grouping::settle() {
  const auto settled =
      static_cast<Index>(std::erase_if(pending_, [&](std::int32_t tile) { return leaders_[tile] != tile; }));
  hits_ += settled;
  return settled;
}

ImageStrides Grouping::dense_strides() const {
  return {0, plan_.tiling.x.span() * plan_.slice_channels, plan_.slice_channels, 1};
}

/// Of the first pixel that lies inside the image.
Index Grouping::dense_offset(Index tile) const {
  const Tiling& tiling = plan_.tiling;
  const TilePosition at = tiling.position(tile);
  const auto skipped = [](const TileAxis& axis, Index index) {
    return axis.inputs_of(index).size() > 0 ? axis.inputs_of(index).begin - axis.start(index) : 0;
  };
  return skipped(tiling.y, at.y) * dense_strides().row + skipped(tiling.x, at.x) * dense_strides().pixel;
}

Patch Grouping::patch_of(const Input& input, Index tile) const {
  const Tiling& tiling = plan_.tiling;
  const ImageStrides& strides = plan_.problem.input;
  const auto [image, y, x] = tiling.position(tile);
  const Range rows = tiling.y.inputs_of(y);
  const Range columns = tiling.x.inputs_of(x);
  if (rows.size() == 0 || columns.size() == 0) return {input.slice, strides};
  Patch patch{input.slice, strides, rows.size(), columns.size(), plan_.slice_channels};
  if (input.origins == nullptr) {
    patch.data += image * strides.image + rows.begin * strides.row + columns.begin * strides.pixel;
  } else {
    patch.origins = input.origins + (image * tiling.y.inputs + rows.begin) * tiling.x.inputs + columns.begin;
    patch.origins_stride = tiling.x.inputs;
  }
  return patch;
}

void Grouping::add_patch(const float* slice, Index tile, float* patch) const {
  const Patch from = patch_of({.slice = slice}, tile);
  const ImageStrides dense = dense_strides();
  patch += dense_offset(tile);
  for (Index y = 0; y < from.rows; ++y) {
    float* to = patch + y * dense.row;
    const float* row = from.data + y * from.strides.row;
    if (from.strides.channel == 1 && dense.pixel >= plan_.kernels->lanes) {
      plan_.kernels->binary(BinaryOp::add, {to, dense.pixel}, {row, from.strides.pixel},
                            {to, dense.pixel, from.columns, dense.pixel});
      continue;
    }
    for (Index channel = 0; channel < dense.pixel; ++channel, ++to, row += from.strides.channel) {
      for (Index x = 0; x < from.columns; ++x) to[x * dense.pixel] += row[x * from.strides.pixel];
    }
  }
}

}  // namespace tilefold
