#include "runtime/groups/planner.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "core/cpu.hpp"
#include "core/memory_account.hpp"
#include "runtime/groups/draft.hpp"
#include "runtime/groups/sweep.hpp"

namespace tilefold {
namespace {

std::vector<Step> single_steps(const Program& program) {
  std::vector<Step> steps;
  for (Index layer = 0; layer < std::ssize(program.layers); ++layer) {
    Step& step = steps.emplace_back(Step{{layer, layer + 1}});
    const Node& node = program.node_of(layer);
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id != no_value) step.roots.push_back(program.graph.values[id].root);
      }
    }
  }
  return steps;
}

/// Finds the best cuts by dynamic programming over where the last step begins.
class CutSearch {
 public:
  /// The best way to run the layers up to some one, whose last step begins at `first`.
  struct Cut {
    std::size_t first = 0;
    Pace pace{};
    double cycles = 0;
  };

  CutSearch(const Dataflow& flow, const GroupLimits& limits, int threads)
      : flow_(flow), limits_(limits), threads_(threads) {}

  /// The least that the arena's live bytes can be at their peak.
  [[nodiscard]] Index least_peak() const {
    std::vector<Index> peaks{0};
    for (std::size_t last = 0; last < flow_.stages.size(); ++last) {
      Index least = std::max(peaks[last], flow_.live_bytes[last]);
      for_each_draft(last, least, [&](const Draft& draft, Pace) {
        least = std::min(least, std::max(peaks[draft.first()], draft.arena_bytes()));
      });
      peaks.push_back(least);
    }
    return peaks.back();
  }

  /// One entry for no layers, and then one for each layer.
  [[nodiscard]] std::vector<Cut> fastest(Index peak, Index most_buffer_bytes) const {
    std::vector<Cut> cuts(1);
    for (std::size_t last = 0; last < flow_.stages.size(); ++last) {
      Cut best{last,
               {},
               flow_.live_bytes[last] <= peak ? cuts[last].cycles : std::numeric_limits<double>::infinity()};
      for_each_draft(last, most_buffer_bytes, [&](const Draft& draft, Pace pace) {
        const double cycles = cuts[draft.first()].cycles + draft.extra_cycles();
        if (draft.arena_bytes() <= peak && cycles < best.cycles) best = {draft.first(), pace, cycles};
      });
      cuts.push_back(best);
    }
    return cuts;
  }

 private:
  void for_each_draft(std::size_t last, Index most_buffer_bytes,
                      FunctionRef<void(const Draft&, Pace)> visit) const {
    for (const double rows : {0.25, 0.5, 1., 2., 3., 4., 6., 8., 12., 16., 24., 32., 64., 128.}) {
      if (rows > static_cast<double>(flow_.stages[last].height)) return;
      for (const int lanes : {threads_, 1}) {
        Draft draft(flow_, limits_, threads_, last, {rows, lanes});
        while (draft.grow() && draft.buffer_bytes() <= most_buffer_bytes) {
          if (draft.is_closed()) visit(draft, {rows, lanes});
        }
        if (threads_ == 1) break;
      }
    }
  }

  const Dataflow& flow_;
  const GroupLimits& limits_;
  int threads_;
};

/// Sets each buffer's capacity to the most that any lane's sweep keeps in it, and places it.
void size_buffers(Group& group) {
  for (int lane = 0; lane < group.lanes; ++lane) {
    Range swept;
    for_each_piece(group, lane, [&](Index /*image*/, Range slices) {
      if (std::exchange(swept, slices) == slices) return;
      Sweep(group, slices).run([&](std::size_t stage, Range /*rows*/, Range live) {
        if (const auto& output = group.stages[stage].output) {
          Index& capacity = group.buffers[output->buffer].capacity;
          capacity = std::max(capacity, live.size());
        }
      });
    });
  }
  for (Group::RowBuffer& buffer : group.buffers) {
    buffer.offset = group.lane_bytes;
    group.lane_bytes += round_up(buffer.capacity * buffer.row_bytes, cache_line);
  }
}

Step group_step(Program& program, const Dataflow& flow, std::span<const Step> singles, Pace pace) {
  Step step{{singles.front().layers.begin, singles.back().layers.end}};
  const Dataflow::Stage& last = flow.stages[step.layers.end - 1];
  Group group{last.images, pace.lanes};
  std::map<ValueId, std::size_t> buffers;  // by root
  const auto buffered = [&](std::size_t operand, ValueId id) -> std::optional<Group::Buffered> {
    const auto found = id == no_value ? buffers.end() : buffers.find(program.graph.values[id].root);
    if (found == buffers.end()) return {};
    const Value& value = program.graph.values[id];
    return Group::Buffered{operand, found->second, value.offset * static_cast<Index>(size_of(value.type))};
  };

  std::size_t operands = 0;
  for (const Step& single : singles) {
    const auto layer = static_cast<std::size_t>(single.layers.begin);
    const Node& node = program.node_of(layer);
    const Dataflow::Stage& own = flow.stages[layer];
    if (const Dataflow::Root& root = flow.roots[own.root]; std::cmp_less(root.last, step.layers.end)) {
      const auto [entry, is_new] = buffers.try_emplace(own.root, buffers.size());
      const auto width = static_cast<Index>(size_of(program.graph.values[own.root].type));
      if (is_new) group.buffers.push_back({root.row_bytes / width, root.row_bytes});
      group.buffers[entry->second].writers.push_back(group.stages.size());
    }
    Group::Stage& stage = group.stages.emplace_back(Group::Stage{
        layer, own.height, own.band_unit, pace.band_rows(own, last), operands, node.inputs.size()});
    stage.output = buffered(node.inputs.size(), node.outputs[0]);
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      const std::optional<Footprint>& footprint = program.layers[layer].info.footprints[index];
      if (const auto input = buffered(index, node.inputs[index]); input && footprint)
        stage.inputs.emplace_back(*input).rows = footprint->y;
    }
    operands += node.inputs.size() + 1;
    for (const ValueId root : single.roots) {
      if (!buffers.contains(root)) step.roots.push_back(root);
    }
  }
  size_buffers(group);

  group.memory = program.graph.add_value("row buffers");
  Value& memory = program.graph.values[group.memory];
  memory.set_shape(DataType::uint8, {group.lanes, group.lane_bytes});
  memory.root = group.memory;
  step.roots.push_back(group.memory);
  if (getenv("DUMP"))
    fprintf(stderr, "group %td..%td %s .. %s rows %g lanes %d bytes %td\n", step.layers.begin,
            step.layers.end - 1, program.node_of(step.layers.begin).name.c_str(),
            program.node_of(step.layers.end - 1).name.c_str(), pace.rows, pace.lanes, group.lane_bytes);
  step.group = std::make_shared<const Group>(std::move(group));
  return step;
}

/// Half of what the memory limit leaves beside this arena, as the arena has gaps, and scratch comes on top.
Index room_beside(Index arena_bytes) {
  const std::shared_ptr<MemoryAccount> account = ChargeTo::current();
  const std::size_t taken = static_cast<std::size_t>(arena_bytes) + (account ? account->used() : 0);
  return static_cast<Index>((memory_limit() - std::min(taken, memory_limit())) / 2);
}

}  // namespace

GroupLimits host_group_limits() {
  constexpr Index spare_bytes = 16 << 20;
  // Other cores use L3 too.
  return {host_cpu().l2.bytes, host_cpu().l3.bytes / 2,
          getenv("SPARE") ? atol(getenv("SPARE")) << 20 : spare_bytes};
}

std::vector<Step> plan_steps(Program& program, const GroupLimits& limits) {
  std::vector<Step> singles = single_steps(program);
  if (!program.options.optimize || singles.size() < 2 || getenv("NOGROUPS")) return singles;
  const Dataflow flow(program, singles);
  const CutSearch search(flow, limits, program.options.threads);

  const Index ungrouped = *std::max_element(flow.live_bytes.begin(), flow.live_bytes.end() - 1);
  const bool is_large = ungrouped > std::min(limits.spare_bytes, room_beside(0));
  const auto spills = [&](const Dataflow::Root& root) {
    return root.height > 0 && 8 * root.bytes > limits.l2_bytes * program.options.threads;
  };
  if (!is_large && std::ranges::none_of(flow.roots, spills)) return singles;
  const Index least = is_large ? search.least_peak() : ungrouped;
  const Index peak = least + std::min(limits.spare_bytes, room_beside(least));
  // Only buffers that fit the caches can gain any time.
  const Index cached = std::max(limits.l2_bytes * program.options.threads,
                                ungrouped > limits.l3_bytes / 4 ? limits.l3_bytes : 0);
  const std::vector<CutSearch::Cut> cuts = search.fastest(peak, is_large ? peak : cached);

  std::vector<Step> steps;
  for (std::size_t end = singles.size(); end > 0; end = cuts[end].first) {
    const CutSearch::Cut& cut = cuts[end];
    const std::span layers = std::span(singles).subspan(cut.first, end - cut.first);
    steps.push_back(layers.size() == 1 ? std::move(layers[0]) : group_step(program, flow, layers, cut.pace));
  }
  std::ranges::reverse(steps);
  return steps;
}

}  // namespace tilefold
