#pragma once

#include <cstdint>

#include "core/memory_account.hpp"
#include "reuse/cluster/grouping.hpp"

namespace tilefold {

/// The output pixels that a run takes from others instead of computing them. The copying is a step of its
/// own, so that a clustered reader can ask for just the pixels that it will look at.
class CopiedPixels {
 public:
  explicit CopiedPixels(const ClusterPlan& plan);

  void clear() { output_ = nullptr; }
  /// Notes the source of each pixel, but copies nothing. Tiles from the store count as computed.
  void note(const ConvArgs& args, const Grouping& grouping);

  /// For each pixel, the computed one that it equals, which may be itself. Null if nothing has been noted.
  [[nodiscard]] const std::int32_t* origins() const { return output_ != nullptr ? origins_.data() : nullptr; }
  /// Writes the marked pixels, or all of them given null.
  void fill_in(const std::uint8_t* wanted, const Workers& workers) const;

 private:
  const ClusterPlan& plan_;
  ChargedVector<std::int32_t> origins_;
  float* output_ = nullptr;
  Index stride_ = 0;
};

}  // namespace tilefold
