#pragma once

#include <cstdint>
#include <span>

#include "core/memory_account.hpp"
#include "reuse/cluster/cluster_plan.hpp"

namespace tilefold {

/// The tiles whose input the layer before copied from the same pixels as their left or upper neighbour's.
/// They share that neighbour's fate, and their input is never read.
class Twins {
 public:
  explicit Twins(const ClusterPlan& plan);

  /// `origins` is as `CopiedPixels` gives it. Without it, no tile has a twin.
  void find(const std::int32_t* origins);

  /// An earlier tile with the very same input, or the tile itself.
  [[nodiscard]] Index of(Index tile) const { return twins_[tile]; }
  /// The tiles that have no earlier twin, in order.
  [[nodiscard]] std::span<const std::int32_t> distinct() const { return distinct_; }

 private:
  const ClusterPlan& plan_;
  ChargedVector<std::int32_t> twins_;
  ChargedVector<std::int32_t> distinct_;
};

}  // namespace tilefold
