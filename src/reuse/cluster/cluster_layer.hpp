#pragma once

#include <optional>
#include <vector>

#include "reuse/cluster/copied_pixels.hpp"
#include "reuse/cluster/sliced_sums.hpp"
#include "reuse/mask.hpp"

namespace tilefold {

/// One session's state for a clustered convolution. The plan must outlive it.
class ClusterLayer {
 public:
  explicit ClusterLayer(const ClusterPlan& plan);

  /// Says which layer writes this one's input. If nothing else reads that, the source leaves out the copies
  /// that this layer does not ask for.
  void read_from(ClusterLayer& source, bool is_sole_reader);

  /// There may be a residual only if the plan was told of it.
  void run(const ConvArgs& args, const Workers& workers);

  [[nodiscard]] const LayerReuse& statistics() const { return statistics_; }
  void reset();

 private:
  [[nodiscard]] bool input_has_holes() const;
  /// Finds the twins, and readies the input for grouping.
  Grouping::Input survey(const float* input, const Workers& workers);
  void group(Index slice, const Grouping::Input& input, const Workers& workers);
  void run_in_place(const ConvArgs& args, const Workers& workers);
  void copy_from_store(const ConvArgs& args, Index tile) const;
  void keep_in_store(const ConvArgs& args, Index tile);

  const ClusterPlan& plan_;
  MeanSquare mean_square_;
  Twins twins_;
  Grouping grouping_;
  std::vector<TileStore> stores_;  ///< one for each slice
  std::optional<SlicedSums> sliced_;
  CopiedPixels copies_;
  Mask tiles_;
  Mask inputs_;
  Mask outputs_;

  const ClusterLayer* source_ = nullptr;
  bool reader_fills_in_ = false;

  /// Runs still to be made exactly, and how many will follow the next run that gains nothing.
  int resting_ = 0;
  int next_rest_ = 0;
  LayerReuse statistics_;
};

}  // namespace tilefold
