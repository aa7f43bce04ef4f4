#include "reuse/grouping.hpp"

#include <array>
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
      projections_(plan.hasher->projection_bytes()),
      hashes_(plan.kinds.size()),
      leaders_(plan.kinds.size()),
      pending_(plan.kinds.size()),
      table_(2 * plan.kinds.size()) {}

void Grouping::assign(const float* slice, float rms, TileStore& store, const Workers& workers) {
  // Rounding alone parts equal tiles by the first bound. Past the second, all tiles would share a key.
  const float distance = std::clamp(plan_.tolerance, 1e-5F, 0.02F) * rms;
  plan_.hasher->hash(slice, plan_.verified ? plan_.hasher->step_for(distance) : 0, projections_.data<float>(),
                     hashes_, workers);
  std::iota(leaders_.begin(), leaders_.end(), 0);
  pending_ = leaders_;
  hits_ = checks_ = 0;

  const float limit =
      plan_.tolerance * plan_.tolerance * rms * rms * static_cast<float>(plan_.slice_channels);
  if (plan_.store_slots > 0) look_in_store(slice, limit, store, workers);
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
    if (plan_.verified) verify(slice, limit, store, workers);
    if (settle() == 0 && plan_.adaptive) return;
  }
}

double Grouping::saved_cycles() const {
  const ClusterCosts& costs = plan_.costs;
  return static_cast<double>(hits_) * (costs.compute - costs.copy) -
         static_cast<double>(checks_) * costs.verify - static_cast<double>(leaders_.size()) * costs.overhead;
}

void Grouping::look_in_store(const float* slice, float limit, TileStore& store, const Workers& workers) {
  for (const std::int32_t tile : pending_) {
    if (store.holds(key(tile))) leaders_[tile] = stored;
  }
  if (plan_.verified) verify(slice, limit, store, workers);
  for (const std::int32_t tile : pending_) {
    if (leaders_[tile] == stored) store.use(key(tile));
  }
  settle();
}

/// The first pending tile with each key leads the others, and is pending no more.
void Grouping::pair_by_key() {
  const Index size = 2 * std::ssize(pending_);
  std::fill_n(table_.begin(), size, vacant);
  for (const std::int32_t tile : pending_) {
    const std::uint64_t wanted = key(tile);
    Index bucket = bucket_of(wanted, size);
    while (table_[bucket] != vacant && key(table_[bucket]) != wanted)
      bucket = bucket + 1 < size ? bucket + 1 : 0;
    if (table_[bucket] == vacant) table_[bucket] = tile;
    leaders_[tile] = table_[bucket];
  }
  std::erase_if(pending_, [&](std::int32_t tile) { return leaders_[tile] == tile; });
}

/// A pending tile that lies too far from its leader is left to itself.
void Grouping::verify(const float* slice, float limit, const TileStore& store, const Workers& workers) {
  checks_ += std::ranges::count_if(pending_, [&](std::int32_t tile) { return leaders_[tile] != tile; });
  workers.parallel_for(std::ssize(pending_), plan_.costs.verify, [&](Range share, int /*worker*/) {
    for (const std::int32_t tile : std::span(pending_).subspan(share.begin, share.size())) {
      if (leaders_[tile] == tile) continue;
      const Patch patch = patch_of(slice, tile);
      const bool near =
          leaders_[tile] == stored
              ? is_near(patch, store.patch(key(tile)) + patch.dense_offset, dense_strides(), limit)
              : is_near(patch, patch_of(slice, leaders_[tile]).data, patch.strides, limit);
      if (!near) leaders_[tile] = tile;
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

Grouping::Patch Grouping::patch_of(const float* slice, Index tile) const {
  const Tiling& tiling = plan_.tiling;
  const ImageStrides& strides = plan_.problem.input;
  const auto [image, y, x] = tiling.position(tile);
  const Range rows = tiling.y.reads(y);
  const Range columns = tiling.x.reads(x);
  if (rows.size() == 0 || columns.size() == 0) return {slice, strides, 0, 0, 0};
  const ImageStrides dense = dense_strides();
  return {slice + image * strides.image + rows.begin * strides.row + columns.begin * strides.pixel, strides,
          rows.size(), columns.size(),
          (rows.begin - tiling.y.start(y)) * dense.row + (columns.begin - tiling.x.start(x)) * dense.pixel};
}

/// Whether every pixel is within the limit of its counterpart. NaN never is.
bool Grouping::is_near(const Patch& patch, const float* other, const ImageStrides& strides,
                       float limit) const {
  std::array<float, 8> squares;
  const ImageStrides& own = patch.strides;
  for (Index y = 0; y < patch.rows; ++y) {
    for (Index x = 0; x < patch.columns; x += std::ssize(squares)) {
      const Index count = std::min(std::ssize(squares), patch.columns - x);
      plan_.kernels->distances({patch.data + y * own.row + x * own.pixel, own.pixel, own.channel},
                               {other + y * strides.row + x * strides.pixel, strides.pixel, strides.channel},
                               count, plan_.slice_channels, squares.data());
      if (!std::all_of(squares.begin(), squares.begin() + count,
                       [&](float square) { return square <= limit; }))
        return false;
    }
  }
  return true;
}

void Grouping::add_patch(const float* slice, Index tile, float* patch) const {
  const Patch from = patch_of(slice, tile);
  const ImageStrides dense = dense_strides();
  for (Index y = 0; y < from.rows; ++y) {
    float* to = patch + from.dense_offset + y * dense.row;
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
