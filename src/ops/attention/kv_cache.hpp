#pragma once

#include "ops/engines/strided_copy.hpp"

namespace tilefold::ops {

/// Appends new keys or values to the past ones: in an output, or in scratch memory if none is wanted.
class KvCache {
 public:
  /// `current` and `past` number inputs, and `current` also the output.
  KvCache(OpContext& op, std::size_t current, std::size_t past, const View& heads);

  /// Adds what it needs to the node's scratch memory.
  void prepare(KernelInfo& info);
  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] const std::byte* update(const RunContext& run) const;

 private:
  std::size_t current_;
  std::size_t past_;
  DataType type_;
  View view_;
  View fresh_;
  std::optional<View> old_;
  bool is_output_ = false;
  std::size_t scratch_offset_ = 0;
  std::vector<std::pair<std::size_t, StridedCopy>> copies_;
};

}  // namespace tilefold::ops
