#include "runtime/reuse/sparse_pass.hpp"

#include <algorithm>
#include <array>

#include "core/ranges.hpp"
#include "runtime/program.hpp"

namespace tilefold {
namespace {

/// Scattered tiles cost more each than a whole layer's do.
constexpr double scatter_factor = 1.15;
/// With this share of an image changed, the rest costs less to compute than to keep apart.
constexpr double dense_share = 0.8;
constexpr int longest_rest = 16;
/// To compare an input with its copy, and to take what has moved.
constexpr double cycles_to_hold_a_byte = 0.4;

double ratio(Index part, Index whole) { return static_cast<double>(part) / static_cast<double>(whole); }

bool has_tiles(const FrameNode& node) { return node.tiles() != node.pixels(); }

}  // namespace

SparsePass::SparsePass(const Program& program, const FramePlan& plan) : program_(program), plan_(plan) {
  Index widest = 0;
  for (const FrameNode& node : plan.graph.nodes) {
    const bool compares = plan.keeping[nodes_.size()] == Keeping::compared && node.image;
    nodes_.push_back(
        {Mask(node.pixels()), Mask(node.held ? 0 : node.pixels()), Mask(has_tiles(node) ? node.tiles() : 0)});
    if (compares) nodes_.back().image.emplace(node.image->pixels, node.tolerance);
    for (const FrameNode::Link& link : node.links)
      widest = std::max(widest, link.tiling ? link.tiling->x.inputs : 0);
    widest = std::max(widest, node.tiling ? node.tiling->x.outputs : 0);
    exact_cycles_ += node.cycles;
    if (node.held) holding_cycles_ += cycles_to_hold_a_byte * static_cast<double>(node.held->input_bytes);
  }
  line_ = Mask(widest);
}

std::size_t SparsePass::mask_bytes(const FrameNode& node) {
  return static_cast<std::size_t>((node.held ? 1 : 2) * node.pixels() + (has_tiles(node) ? node.tiles() : 0));
}

void SparsePass::begin(Kind kind, Leeway leeway, std::span<std::byte* const> roots) {
  roots_ = roots;
  kind_ = kind;
  leeway_ = leeway;
  group_begin_ = group_end_ = plan_.graph.inputs;
  cycles_ = holding_cycles_;
}

bool SparsePass::prepare(Range layers) {
  const auto first = nodes_.begin() + static_cast<Index>(plan_.graph.inputs) + layers.begin;
  if (first == nodes_.begin() + static_cast<Index>(group_end_)) {
    end_group();
    begin_group();
  }
  return std::any_of(first, first + layers.size(),
                     [](const NodeState& state) { return !state.wanted.none(); });
}

double SparsePass::end() {
  end_group();
  return cycles_ / std::max(exact_cycles_, 1.0);
}

void SparsePass::begin_group() {
  group_begin_ = group_end_;
  group_end_ = plan_.group_ends[group_begin_];
  for (std::size_t index = group_begin_; index < group_end_; ++index) find_changed(index);
  for (std::size_t index = group_end_; index-- > group_begin_;) find_wanted(index);
}

void SparsePass::find_changed(std::size_t index) {
  const FrameNode& node = plan_.graph.nodes[index];
  NodeState& state = nodes_[index];
  Mask& tiles = has_tiles(node) ? state.tiles : state.changed;
  tiles.fill(kind_ != Kind::changes || node.is_volatile);
  for (const auto& [writer, tiling] : node.links) {
    const Mask& source = nodes_[writer].changed;
    if (tiling) mark_readers(*tiling, source, line_, tiles);
    if (!tiling && !source.none()) tiles.fill(true);
  }
  tiles.recount();
  // All of a tile's pixels stem from all of its inputs, if only through rounding or a NaN.
  if (node.tiling && has_tiles(node)) mark_outputs(*node.tiling, tiles, state.changed);
  state.wanted.fill(node.is_volatile);

  // Tiles take in more than has moved. A pixel whose only readers are among them has told them all anyway.
  for (const auto& [writer, tiling] : node.links) {
    NodeState& source = nodes_[writer];
    if (!tiling || !source.image || writer >= group_begin_ || plan_.graph.nodes[writer].readers > 1 ||
        !has_tiles(node) || tiles.none())
      continue;
    // The writer's group has ended, so its `wanted` is free for scratch.
    mark_private_inputs(*tiling, tiles, source.wanted);
    source.image->clear_drift(source.wanted);
  }
}

/// The node's readers in this group have added what they need of it to `wanted`.
void SparsePass::find_wanted(std::size_t index) {
  const FrameNode& node = plan_.graph.nodes[index];
  NodeState& state = nodes_[index];
  const bool is_kept = plan_.is_kept(index);
  if (is_kept) state.wanted.add(state.changed);
  if (node.tiling && has_tiles(node) && !is_kept) {
    state.tiles.fill(false);
    mark_readers(*node.tiling, state.wanted, line_, state.tiles);
    mark_outputs(*node.tiling, state.tiles, state.wanted);
  }
  Mask& tiles = has_tiles(node) ? state.tiles : state.wanted;
  const double share = ratio(tiles.recount(), tiles.size());
  if (share > (plan_.keeping[index] == Keeping::whole ? 0 : dense_share)) {
    tiles.fill(true);
    state.wanted.fill(true);
  }
  if (tiles.none()) state.wanted.fill(false);

  const bool rests = kind_ == Kind::changes && tiles.all() && state.rest > 0;
  state.rest -= rests ? 1 : 0;
  state.compares = state.image && kind_ != Kind::first && !rests && !tiles.none();
  if (state.image && kind_ == Kind::noise) state.image->clear_drift();
  state.statistics.runs_aside += rests ? 1 : 0;

  const double cycles = (tiles.all() ? 1 : share * scatter_factor) *
                        (node.cycles + (state.compares ? node.keeping_cycles() : 0));
  state.computed = std::max(state.computed, tiles.all() ? tiles.size() : tiles.count());
  state.cycles += cycles;
  cycles_ += cycles;

  for (const auto& [writer, tiling] : node.links) {
    if (plan_.is_kept(writer) || writer < group_begin_ || tiles.none()) continue;
    Mask& needed = nodes_[writer].wanted;
    tiling && !tiles.all() ? mark_inputs(*tiling, tiles, needed) : needed.fill(true);
  }
}

void SparsePass::end_group() {
  for (std::size_t index = group_begin_; index < group_end_; ++index) {
    NodeState& state = nodes_[index];
    if (!plan_.is_kept(index) || state.wanted.none()) continue;
    if (state.compares && state.image && kind_ == Kind::noise) state.image->learn_noise(leeway_.noise);
    if (plan_.keeping[index] == Keeping::in_place && kind_ == Kind::changes) continue;
    if (!state.compares || !state.image || kind_ != Kind::changes) {
      state.changed.fill(true);
      if (state.image) state.image->clear_drift();
      continue;
    }
    state.changed.add(state.wanted);
    state.image->find_moved(kept_pixels(index), state.changed, leeway_);
    const bool is_busy = ratio(state.changed.recount(), state.changed.size()) > dense_share;
    state.rest = is_busy && plan_.graph.is_adaptive ? state.last_rest : 0;
    state.last_rest = is_busy ? std::clamp(2 * state.last_rest, 1, longest_rest) : 0;
  }
}

void SparsePass::run_layer(std::size_t layer, const RunContext& context) {
  const FrameNode& node = plan_.graph.nodes[plan_.graph.inputs + layer];
  const NodeState& state = nodes_[plan_.graph.inputs + layer];
  const Kernel& kernel = program_.layers[layer].kernel;
  if (state.wanted.none()) return;
  if (!node.tiling || (state.wanted.all() && !state.compares)) return kernel(context);

  const TileAxis& y = node.tiling->y;
  const Index width = node.tiling->x.outputs;
  RunContext marked = context;
  marked.region.marks = state.wanted.all() ? nullptr : state.wanted.marks();
  if (!state.compares && !context.region.band) return kernel(marked);

  // Bands of the marked rows, as tall as the staging buffer allows.
  const Index most_rows = state.compares && y.outputs * node.row_bytes() > plan_.staging_bytes
                              ? plan_.staging_bytes / node.row_bytes() / y.tile * y.tile
                              : y.outputs;
  Range rest = context.region.rows(node.tiling->images, y.outputs);
  while (true) {
    const Range run = first_marked_run(state.wanted.marks(), rest.scaled(width));
    if (run.size() <= 0) return;
    if (!state.compares) return kernel(marked);
    const Index image = run.begin / width / y.outputs;
    const Index top = run.begin / width % y.outputs / y.tile * y.tile;
    const Range rows{top, std::min({top + most_rows, y.outputs, rest.end - image * y.outputs})};
    run_staged(layer, marked, {image, rows});
    rest.begin = image * y.outputs + rows.end;
  }
}

std::byte* SparsePass::kept_pixels(std::size_t index) const {
  const Value& output = program_.graph.values[program_.node_of(index - plan_.graph.inputs).outputs[0]];
  const std::optional<FrameNode::Image>& image = plan_.graph.nodes[index].image;
  return roots_[output.root] +
         (output.offset + (image ? image->first_channel : 0)) * static_cast<Index>(size_of(output.type));
}

void SparsePass::run_staged(std::size_t layer, const RunContext& context, Band band) {
  const FrameNode& node = plan_.graph.nodes[plan_.graph.inputs + layer];
  NodeState& state = nodes_[plan_.graph.inputs + layer];
  if (!node.tiling || !node.image || !state.image) return;
  const Pixels& pixels = node.image->pixels;
  const Range range =
      Region{band}.rows(node.tiling->images, node.tiling->y.outputs).scaled(node.tiling->x.outputs);
  const Index origin = range.begin * pixels.strides().pixel;

  std::array<Index, most_staged_operands> origins{};
  copy_to(context.origins, origins.begin());
  origins[context.inputs.size()] = origin;
  std::byte* staging = context.workers.scratch<std::byte>(0) + plan_.staging_offset;
  program_.layers[layer].kernel({context.inputs,
                                 {&staging, 1},
                                 context.workers,
                                 context.kernels,
                                 {band, context.region.marks},
                                 {origins.data(), context.inputs.size() + 1}});

  const Index first = node.image->first_channel * static_cast<Index>(size_of(pixels.type()));
  const double cycles = state.cycles / (node.cycles + node.keeping_cycles()) * node.keeping_cycles();
  context.workers.parallel_for(range.size(), cycles / static_cast<double>(pixels.count()),
                               [&](Range share, int /*worker*/) {
                                 state.image->take({staging + first, origin}, context.outputs[0] + first,
                                                   context.region.marks, share.shifted(range.begin));
                               });
}

void SparsePass::count_run(bool is_exact, bool is_aside) {
  if (!is_aside) nodes_[plan_.graph.inputs].statistics.saved_cycles -= holding_cycles_;
  for (std::size_t index = plan_.graph.inputs; index < nodes_.size(); ++index) {
    const FrameNode& node = plan_.graph.nodes[index];
    NodeState& state = nodes_[index];
    LayerReuse& counts = state.statistics;
    ++counts.runs;
    counts.runs_aside += is_aside ? 1 : 0;
    counts.tiles += static_cast<std::uint64_t>(node.tiles());
    counts.hits += static_cast<std::uint64_t>(is_exact ? 0 : node.tiles() - state.computed);
    counts.saved_cycles += is_exact ? 0 : node.cycles - state.cycles;
    state.computed = 0;
    state.cycles = 0;
  }
}

LayerReuse SparsePass::statistics(std::size_t layer) const {
  const std::size_t index = plan_.graph.inputs + layer;
  if (plan_.graph.nodes[index].is_volatile) return {};
  LayerReuse counts = nodes_[index].statistics;
  counts.bytes = plan_.node_bytes[index];
  // The held inputs count towards the first layer.
  for (std::size_t input = 0; layer == 0 && input < plan_.graph.inputs; ++input)
    counts.bytes += plan_.node_bytes[input];
  return counts;
}

void SparsePass::reset() {
  for (NodeState& state : nodes_) {
    if (state.image) state.image->forget_noise();
    state.rest = state.last_rest = 0;
    state.computed = 0;
    state.cycles = 0;
    state.statistics = {};
  }
}

}  // namespace tilefold
