#pragma once

#include "core/memory_account.hpp"
#include "reuse/cluster/cluster_plan.hpp"
#include "reuse/cluster/patch.hpp"
#include "reuse/cluster/tile_store.hpp"
#include "reuse/cluster/twins.hpp"

namespace tilefold {

/// Finds, for each tile of one slice, the tile that stands in for it.
class Grouping {
 public:
  /// The leader of a tile whose result is in the store.
  static constexpr std::int32_t stored = -1;

  struct Input {
    const float* slice = nullptr;  ///< its first channel
    float rms = 0;                 ///< of all slices
    /// Null, or as `CopiedPixels` gives it. Of the copies, only those that the hasher samples are then read.
    const std::int32_t* origins = nullptr;
  };

  explicit Grouping(const ClusterPlan& plan);

  void assign(const Input& input, const Twins& twins, TileStore& store, const Workers& workers);

  /// The tile itself if it must be computed, or else an earlier tile that is, or `stored`.
  [[nodiscard]] Index leader(Index tile) const { return leaders_[tile]; }
  [[nodiscard]] std::uint64_t key(Index tile) const {
    return std::uint64_t{plan_.kinds[tile]} << 32 | hashes_[tile];
  }
  /// Tiles that need not be computed.
  [[nodiscard]] Index hits() const { return hits_; }
  /// The cost model's verdict on the last `assign`.
  [[nodiscard]] double saved_cycles() const;

  /// Adds a tile's input to a dense patch, whose padding it leaves alone.
  void add_patch(const float* slice, Index tile, float* patch) const;

 private:
  [[nodiscard]] Patch patch_of(const Input& input, Index tile) const;
  [[nodiscard]] ImageStrides dense_strides() const;
  [[nodiscard]] Index dense_offset(Index tile) const;
  void cluster_pending(const Input& input, TileStore& store, const Workers& workers);
  void look_in_store(const Input& input, float limit, TileStore& store, const Workers& workers);
  void pair_by_key();
  void verify(const Input& input, float limit, const TileStore& store, const Workers& workers);
  /// Drops the pending tiles that have found a leader, and returns how many they were.
  Index settle();

  const ClusterPlan& plan_;
  Hasher::Scratch projections_;
  ChargedVector<std::uint32_t> hashes_;
  ChargedVector<std::uint32_t> faults_;  ///< a digest of each tile's failed checks in this run
  ChargedVector<std::int32_t> leaders_;
  ChargedVector<std::int32_t> pending_;
  ChargedVector<std::int32_t> table_;  ///< the first tile with each key, by open addressing
  Index hits_ = 0;
  Index checks_ = 0;
};

}  // namespace tilefold
