#include "runtime/groups/planner.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/groups/cuts.hpp"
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

void sweep(const Group& group, Range strips, Range pieces, Sweep::Visit visit) {
  Sweep all(group, strips, pieces);
  for (Index piece = pieces.begin; piece < pieces.end; ++piece) all.run(piece, visit);
}

/// Cuts the lanes into pieces, unless its halo would double the cost of a piece that is stolen.
void cut_pieces(Group& group, const Dataflow& flow) {
  if (group.lanes == 1 || group.images > 1) return;
  const auto cycles = [&](Range pieces) {
    double sum = 0;
    sweep(group, {0, 1}, pieces, [&](std::size_t index, Range rows, Range /*live*/) {
      const Dataflow::Stage& stage = flow.stages[group.stages[index].layer];
      sum += stage.cycles * static_cast<double>(rows.size()) / static_cast<double>(stage.height);
    });
    return sum;
  };
  constexpr int pieces = 4;
  group.pieces = pieces;
  if (cycles({pieces - 1, pieces}) > 2 * cycles({0, pieces}) / pieces) group.pieces = 1;
}

/// Sets each buffer's capacity to the most that any sweep keeps in it, and places it.
void size_buffers(Group& group) {
  const auto hold = [&](std::size_t stage, Range /*rows*/, Range live) {
    if (const auto& output = group.stages[stage].output) {
      Index& capacity = group.buffers[output->buffer].capacity;
      capacity = std::max(capacity, live.size());
    }
  };
  for (int lane = 0; lane < group.lanes; ++lane) {
    Range swept;
    for_each_image(group, lane, [&](Index /*image*/, Range strips) {
      if (std::exchange(swept, strips) == strips) return;
      sweep(group, strips, {0, group.pieces}, hold);
      for (Index stolen = 1; stolen < group.pieces; ++stolen)
        sweep(group, strips, {stolen, stolen + 1}, hold);
    });
  }
  for (Group::RowBuffer& buffer : group.buffers) {
    buffer.offset = group.lane_bytes;
    group.lane_bytes += round_up(buffer.capacity * buffer.row_bytes, cache_line);
  }
}

/// Nothing if its buffers turn out larger than the images that its layers hold without it, as where a Concat
/// stacks the rows of one image twice.
std::optional<Step> group_step(Program& program, const Dataflow& flow, std::span<const Step> singles,
                               Banding banding) {
  Step step{{singles.front().layers.begin, singles.back().layers.end}};
  const Dataflow::Stage& last = flow.stages[step.layers.end - 1];
  Group group{last.images, banding.lanes};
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
        layer, own.height, own.band_unit, banding.band_rows(own, last), operands, node.inputs.size()});
    stage.output = buffered(node.inputs.size(), node.outputs[0]);
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      const std::optional<Footprint>& footprint = program.layers[layer].info.footprints[index];
      if (const auto input = buffered(index, node.inputs[index]); input && footprint)
        stage.inputs.emplace_back(*input).rows = footprint->y;
    }
    operands += node.inputs.size() + node.outputs.size();
    for (const ValueId root : single.roots) {
      if (!buffers.contains(root)) step.roots.push_back(root);
    }
  }
  cut_pieces(group, flow);
  size_buffers(group);
  const auto live = flow.live_bytes.begin();
  if (group.lane_bytes > *std::max_element(live + step.layers.begin, live + step.layers.end) / group.lanes)
    return {};

  group.memory = program.graph.add_value("row buffers");
  Value& memory = program.graph.values[group.memory];
  memory.set_shape(DataType::uint8, {group.lanes, group.lane_bytes});
  memory.root = group.memory;
  step.roots.push_back(group.memory);
  step.group = std::make_shared<const Group>(std::move(group));
  return step;
}

}  // namespace

std::vector<Step> plan_steps(Program& program, const GroupLimits& limits) {
  std::vector<Step> singles = single_steps(program);
  if (!program.options.optimize || singles.size() < 2) return singles;
  const Dataflow flow(program, singles);
  const int threads = program.options.threads;
  const std::vector<Cut> cuts = choose_cuts(
      flow, limits, threads, checked_product({threads, static_cast<Index>(program.scratch_bytes)}),
      program.reuse ? static_cast<Index>(std::min<std::size_t>(program.reuse->bytes, max_size)) : 0);

  std::vector<Step> steps;
  for (std::size_t end = singles.size(); end > 0; end = cuts[end].first) {
    const Cut& cut = cuts[end];
    const std::span layers = std::span(singles).subspan(cut.first, end - cut.first);
    if (auto group = layers.size() > 1 ? group_step(program, flow, layers, cut.banding) : std::nullopt) {
      steps.push_back(std::move(*group));
    } else {
      std::move(layers.rbegin(), layers.rend(), std::back_inserter(steps));
    }
  }
  std::ranges::reverse(steps);
  return steps;
}

}  // namespace tilefold
