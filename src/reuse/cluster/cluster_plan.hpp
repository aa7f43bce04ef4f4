#pragma once

#include <memory>
#include <vector>

#include <tilefold/options.hpp>

#include "reuse/cluster/hasher.hpp"
#include "reuse/pixels.hpp"

namespace tilefold {

/// The cost model of clustering, in cycles for one tile of one slice.
struct ClusterCosts {
  double compute = 0;
  double verify = 0;
  double copy = 0;      ///< paid by a tile that is not computed
  double overhead = 0;  ///< paid by every tile

  [[nodiscard]] double gain_per_hit() const { return compute - verify - copy; }
};

/// How one convolution is clustered. Immutable, so sessions share it.
///
/// A tile is what the exact algorithm computes at once: one row of the im2col matrix (Deep Reuse), or one
/// Winograd tile (DREW). Cheap rows are taken a square at a time. The input's channels are cut into slices,
/// which are clustered separately.
struct ClusterPlan {
  /// Tiles that a slice's convolution takes at once.
  static constexpr Index chunk = 192;

  /// Null if the layer cannot be clustered, could never gain, or needs more than `most_bytes`. `exact` must
  /// outlive the plan.
  static std::unique_ptr<const ClusterPlan> create(const KernelTable& kernels, const ConvProblem& problem,
                                                   const Convolution& exact, const Weights& weights,
                                                   bool has_residual, const ReuseOptions& options,
                                                   float tolerance, std::size_t most_bytes);

  /// Whether the exact convolution computes representatives where they lie, and members copy its outputs.
  [[nodiscard]] bool in_place() const { return slice_convolutions.empty(); }
  /// Floats in one tile's input within one slice, and in one tile's output.
  [[nodiscard]] Index patch_size() const { return tiling.y.span() * tiling.x.span() * slice_channels; }
  [[nodiscard]] Index result_size() const {
    return tiling.y.tile * tiling.x.tile * problem.shape.out_channels;
  }
  [[nodiscard]] std::size_t workspace_bytes() const;

  const KernelTable* kernels;
  ConvProblem problem;
  const Convolution* exact;
  Tiling tiling;
  Index slices;
  Index slice_channels;
  float tolerance;
  bool verified;
  bool adaptive;

  ClusterCosts costs{};
  std::unique_ptr<const Hasher> hasher{};
  /// Only tiles of one kind can stand in for each other: the edges cut them alike, and the scope allows it.
  ChargedVector<std::uint32_t> kinds{};
  /// For each slice, a convolution of `chunk` images of one tile each.
  std::vector<std::unique_ptr<const Convolution>> slice_convolutions{};
  Index store_slots = 0;  ///< for each slice
  std::size_t bytes = 0;  ///< of a session's state
};

}  // namespace tilefold
