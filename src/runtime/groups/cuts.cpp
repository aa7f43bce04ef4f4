#include "runtime/groups/cuts.hpp"

#include <algorithm>
#include <limits>

#include "core/memory_account.hpp"

namespace tilefold {
namespace {

/// Both searches are dynamic programs over where the last step begins.
struct CutSearch {
  const Dataflow& flow;
  const GroupLimits& limits;
  int threads;
  /// Whether groups must save memory. Otherwise the only ones worth trying are those that may save time.
  bool saves_memory;

  /// The least that the arena's live bytes can be at their peak.
  [[nodiscard]] Index least_peak() const {
    std::vector<Index> peaks{0};
    for (std::size_t last = 0; last < flow.stages.size(); ++last) {
      Index least = std::max(peaks[last], flow.live_bytes[last]);
      for_each_group(last, least, [&](const Estimate& group) {
        least = std::min(least, std::max(peaks[group.first()], group.arena_bytes()));
      });
      peaks.push_back(least);
    }
    return peaks.back();
  }

  [[nodiscard]] std::vector<Cut> fastest_within(Index peak) const {
    std::vector<Cut> cuts(1);
    for (std::size_t last = 0; last < flow.stages.size(); ++last) {
      Cut best{last, {}, cuts[last].cycles};
      if (flow.live_bytes[last] > peak) best.cycles = std::numeric_limits<double>::infinity();
      for_each_group(last, saves_memory ? peak : room_for_speed(last), [&](const Estimate& group) {
        const double cycles = cuts[group.first()].cycles + group.extra_cycles();
        if (group.arena_bytes() <= peak && cycles < best.cycles)
          best = {group.first(), group.banding(), cycles};
      });
      cuts.push_back(best);
    }
    return cuts;
  }

  /// The cache that a group's buffers must fit to save any time, if it ends at this layer; 0 if none would.
  [[nodiscard]] Index room_for_speed(std::size_t last) const {
    const Index live = flow.live_bytes[last];
    if (4 * live > limits.l3_bytes) return limits.l3_bytes;
    return 4 * live / threads > limits.l2_bytes ? limits.l2_bytes * threads : 0;
  }

  /// Visits each group that could end at this layer, with each banding.
  void for_each_group(std::size_t last, Index most_buffer_bytes,
                      FunctionRef<void(const Estimate&)> visit) const {
    const auto grow = [&](Banding banding) {
      for (Estimate group(flow, limits, threads, last, banding);
           group.grow() && group.buffer_bytes() <= most_buffer_bytes;) {
        if (group.is_closed()) visit(group);
      }
    };
    for (const double rows : {0.25, 0.5, 1., 2., 3., 4., 6., 8., 12., 16., 24., 32., 64., 128.}) {
      if (most_buffer_bytes == 0 || rows > static_cast<double>(flow.stages[last].height)) return;
      grow({rows, threads});
      if (threads > 1 && saves_memory) grow({rows, 1});
    }
  }
};

/// Half of what the memory limit leaves beside these bytes, as an arena has gaps.
Index half_of_free_memory(Index bytes) {
  const std::shared_ptr<MemoryAccount> account = ChargeTo::current();
  const std::size_t taken = static_cast<std::size_t>(bytes) + (account ? account->used() : 0);
  const std::size_t left = memory_limit() - std::min(taken, memory_limit());
  return static_cast<Index>(std::min<std::size_t>(left / 2, max_size));
}

}  // namespace

std::vector<Cut> choose_cuts(const Dataflow& flow, const GroupLimits& limits, int threads, Index workspace,
                             Index reserved) {
  const Index ungrouped = *std::max_element(flow.live_bytes.begin(), flow.live_bytes.end() - 1);
  const CutSearch search{
      flow, limits, threads,
      limits.least_arena ||
          ungrouped > std::min(limits.spare_bytes, half_of_free_memory(workspace + reserved))};
  const Index least = search.saves_memory ? search.least_peak() : ungrouped;
  if (limits.least_arena) return search.fastest_within(least);
  // Beside a large arena, a quarter more matters little.
  const Index spare = std::max(limits.spare_bytes - workspace, least / 4);
  return search.fastest_within(least + std::min(spare, half_of_free_memory(least + workspace + reserved)));
}

}  // namespace tilefold
