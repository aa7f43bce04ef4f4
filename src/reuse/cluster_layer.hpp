#pragma once

#include <optional>
#include <vector>

#include "reuse/mask.hpp"
#include "reuse/sliced_sums.hpp"

namespace tilefold {

/// One session's state for a clustered convolution. The plan must outlive it.
class ClusterLayer {
 public:
  explicit ClusterLayer(const ClusterPlan& plan);

  /// Computes every output pixel. There may be a residual only if the plan was told of it.
  void run(const ConvArgs& args, const Workers& workers);

  [[nodiscard]] const LayerReuse& statistics() const { return statistics_; }
  void reset();

 private:
  void group(Index slice, const float* input, float rms, const Workers& workers);
  void run_in_place(const ConvArgs& args, const Workers& workers);
  void copy_to_member(const ConvArgs& args, Index tile) const;
  void keep_in_store(const ConvArgs& args, Index tile);

  const ClusterPlan& plan_;
  InputPixels pixels_;
  Grouping grouping_;
  std::vector<TileStore> stores_;  ///< one for each slice
  std::optional<SlicedSums> sliced_;
  Mask leaders_;
  Mask wanted_;

  /// Runs still to be made exactly, and how many will follow the next run that gains nothing.
  int resting_ = 0;
  int next_rest_ = 0;
  LayerReuse statistics_;
};

}  // namespace tilefold
