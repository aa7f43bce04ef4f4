#include "runtime/arena.hpp"

#include <algorithm>
#include <utility>

#include "core/memory_account.hpp"
#include "runtime/groups/group.hpp"
#include "runtime/program.hpp"

namespace tilefold {
namespace {

/// Hands out ranges of bytes. It prefers those freed last, which are likeliest to be in the cache.
class Allocator {
 public:
  [[nodiscard]] Index size() const { return size_; }

  Range take(Index bytes) {
    auto gap = std::find_if(gaps_.rbegin(), gaps_.rend(), [&](Range range) { return range.size() >= bytes; });
    if (gap == gaps_.rend()) {
      gap = std::find_if(gaps_.rbegin(), gaps_.rend(), [&](Range range) { return range.end == size_; });
    }
    const Index begin = gap == gaps_.rend() ? size_ : gap->begin;
    if (gap != gaps_.rend()) gap->begin += bytes;
    std::erase_if(gaps_, [](Range range) { return range.size() <= 0; });
    size_ = checked_product({std::max(size_, begin + bytes)});
    return {begin, begin + bytes};
  }

  void release(Range freed) {
    if (freed.size() == 0) return;
    std::erase_if(gaps_, [&](Range gap) {
      const bool touches = gap.end == freed.begin || gap.begin == freed.end;
      if (touches) freed = hull(gap, freed);
      return touches;
    });
    gaps_.push_back(freed);
    // Forgetting the smallest keeps planning linear, however the graph scatters its memory.
    constexpr std::size_t most_gaps = 128;
    if (gaps_.size() > most_gaps) gaps_.erase(std::ranges::min_element(gaps_, {}, &Range::size));
  }

 private:
  std::vector<Range> gaps_;  ///< the latest last
  Index size_ = 0;
};

struct Allocation {
  ValueId root;
  std::size_t first_step;
  std::size_t last_step;
  Range bytes;
};

/// Places the largest block first, each as low as those that live at the same time allow. Returns their end.
Index pack_by_size(std::vector<Allocation>& blocks) {
  std::vector<Allocation> placed;  // from the lowest up
  Index end = 0;
  while (!blocks.empty()) {
    const auto largest =
        std::ranges::max_element(blocks, {}, [](const Allocation& block) { return block.bytes.size(); });
    Allocation block = *largest;
    blocks.erase(largest);
    block.bytes = {0, block.bytes.size()};
    for (const Allocation& other : placed) {
      const bool meets = other.first_step <= block.last_step && block.first_step <= other.last_step;
      if (meets && other.bytes.begin < block.bytes.end && block.bytes.begin < other.bytes.end)
        block.bytes = {other.bytes.end, other.bytes.end + block.bytes.size()};
    }
    placed.insert(std::ranges::find_if(
                      placed, [&](const Allocation& other) { return other.bytes.begin > block.bytes.begin; }),
                  block);
    end = std::max(end, block.bytes.end);
  }
  blocks = std::move(placed);
  return end;
}

void require_arena(std::size_t bytes) {
  require(bytes <= memory_limit(), ErrorCode::out_of_memory, "out of memory: a run needs ", bytes,
          " bytes, and the limit is ", memory_limit());
}

}  // namespace

std::vector<std::size_t> last_uses(const Graph& graph, std::span<const Step> steps) {
  std::vector<std::size_t> last(graph.values.size());
  for (std::size_t index = 0; index < steps.size(); ++index) {
    for (const ValueId root : steps[index].roots) last[root] = index;
  }
  for (const Port& output : graph.outputs) last[graph.values[output.value].root] = steps.size();
  for (const Value& value : graph.values) {
    if (value.pinned) last[value.root] = steps.size();
  }
  return last;
}

Index arena_bytes(const Value& root) {
  return root.constant || root.external ? 0 : round_up(static_cast<Index>(root.byte_size()), cache_line);
}

ArenaLayout plan_arena(const Graph& graph, std::span<const Step> steps, bool tightest) {
  const std::vector<std::size_t> last = last_uses(graph, steps);
  std::vector<Allocation> blocks;
  std::vector<std::optional<std::size_t>> held(graph.values.size());  // each live root's block
  Allocator allocator;
  Index live = 0;
  Index peak = 0;
  const auto allocate = [&](ValueId root, std::size_t step) {
    const Value& value = graph.values[root];
    if (value.constant || value.external || held[root]) return;
    held[root] = blocks.size();
    blocks.push_back({root, step, last[root], allocator.take(arena_bytes(value))});
    peak = std::max(peak, live += blocks.back().bytes.size());
  };

  for (const Value& value : graph.values) {
    if (value.pinned) allocate(value.root, 0);
  }
  for (std::size_t index = 0; index < steps.size(); ++index) {
    for (const ValueId root : steps[index].roots) allocate(root, index);
    for (const ValueId root : steps[index].roots) {
      if (last[root] != index || !held[root]) continue;
      const Range freed = blocks[*std::exchange(held[root], {})].bytes;
      allocator.release(freed);
      live -= freed.size();
    }
  }

  Index size = allocator.size();
  // Gaps this large matter more than the cache. Packing takes quadratic time, so it has a limit.
  const auto most_waste =
      tightest ? 0 : static_cast<Index>(std::min<std::size_t>(2 << 20, memory_limit() / 16));
  constexpr std::size_t most_packed = 1024;
  if (size - peak > most_waste && blocks.size() <= most_packed) {
    std::vector<Allocation> packed = blocks;
    if (const Index tighter = pack_by_size(packed); tighter < size) {
      size = tighter;
      blocks = std::move(packed);
    }
  }
  ArenaLayout layout{static_cast<std::size_t>(size), std::vector<std::size_t>(graph.values.size())};
  for (const Allocation& block : blocks)
    layout.offsets[block.root] = static_cast<std::size_t>(block.bytes.begin);
  if (!tightest) require_arena(layout.size);
  return layout;
}

void require_room_for_outputs(const Graph& graph, const Node& node) {
  for (const ValueId id : node.outputs) {
    if (id == no_value || node.deferred || graph.values[id].count() == 0) continue;
    const Value& output = graph.values[id];
    const bool may_be_grouped = fits_groups(output) && node.traits.layout != Layout::planar;
    const Index rows = may_be_grouped ? output.shape[0] * output.height() : 1;
    if (output.byte_size() / static_cast<std::size_t>(rows) > memory_limit())
      require_arena(output.byte_size());
  }
}

}  // namespace tilefold
