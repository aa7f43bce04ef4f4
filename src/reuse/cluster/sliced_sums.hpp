#pragma once

#include "core/memory_account.hpp"
#include "reuse/cluster/grouping.hpp"

namespace tilefold {

/// Clustering's general form: each slice's representatives are gathered and convolved on their own, and a
/// tile's output is the sum over slices of its representative's result.
class SlicedSums {
 public:
  explicit SlicedSums(const ClusterPlan& plan);

  void begin();
  /// Takes the slices in order.
  void add(Index slice, const float* input, const Grouping& grouping, TileStore& store,
           const Workers& workers);
  void finish(const ConvArgs& args, const Workers& workers);

 private:
  [[nodiscard]] float* patch(Index cluster) const {
    return patches_.data<float>() + cluster * plan_.patch_size();
  }
  [[nodiscard]] float* result(Index cluster) const {
    return results_.data<float>() + (results_used_ + cluster) * plan_.result_size();
  }
  Index gather(const float* input, const Grouping& grouping);
  /// Adds up a tile's terms, which leaves it with one.
  const float* sum_terms(Index tile);
  void write_tile(const ConvArgs& args, Index tile, const float* sums) const;

  const ClusterPlan& plan_;
  Index tiles_;
  Buffer patches_;
  /// Holds as many slices' results as fit, so that each sum is written seldom.
  Buffer results_;
  Index results_used_ = 0;
  Buffer sums_;
  ChargedVector<const float*> terms_;  ///< [tile][term]
  Index term_count_ = 0;
  ChargedVector<std::int32_t> clusters_;  ///< of each tile, numbered densely
  ChargedVector<float> members_;          ///< of each cluster
  ChargedVector<float> ones_;
  /// A chunk's worth of wanted pixels, and then as many that are not.
  ChargedVector<std::uint8_t> wanted_;
};

}  // namespace tilefold
