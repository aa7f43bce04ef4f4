// The frame cache over a whole program: which layers keep their outputs, and how changes pass between them.
#include <algorithm>
#include <map>

#include "ops/conv_layer.hpp"
#include "reuse/frames/frame_layer.hpp"
#include "runtime/program.hpp"

namespace tilefold {
namespace {

/// How a change in one of a layer's inputs reaches its output.
enum class Reach : std::uint8_t { through_window, same_pixel, everywhere };

struct Link {
  /// The layer that writes the input, or nothing if it is new in every run.
  std::optional<std::size_t> writer;
  Reach reach = Reach::everywhere;
  /// Whether the writer's pixels are the input's.
  bool aligned = false;
};

struct KeptLayer {
  FramePlan plan;
  std::vector<Link> links{};
  std::size_t bytes = 0;
};

/// The first channel of an image, whose axes are batch, channel and then those of space.
View pixels_of(const Value& image) {
  View pixels = image;
  if (pixels.rank() >= 3) pixels.shape[1] = 1;
  return pixels;
}

/// Where the channels of every pixel lie, in an image whose pixels do not overlap in its root.
struct PixelSlot {
  Index stride;
  Range channels;
};

std::optional<PixelSlot> slot_of(const Value& image) {
  const std::optional<Index> stride = image.rank() >= 3 ? pixel_stride(pixels_of(image)) : std::nullopt;
  if (!stride) return {};
  const Range channels{image.offset, image.offset + (image.shape[1] - 1) * image.strides[1] + 1};
  return channels.end <= *stride ? std::optional(PixelSlot{*stride, channels}) : std::nullopt;
}

// The pixels in a tile, for layers that have none of their own. Shorter runs would leave the kernels'
// registers idle, and longer ones would take in too much that has not changed.
constexpr Index run_length = 3;
constexpr Index light_run = 4;

/// The footprint of the first input, in tiles. Nothing for a layer that computes only its whole output.
std::optional<Tiling> tiling_of(const Graph& graph, const Layer& layer) {
  const KernelInfo& info = layer.info;
  if (info.footprints.empty()) return {};
  const Value& output = graph.values[graph.nodes[layer.node].outputs[0]];
  if (output.rank() > 4) return {};
  const std::optional<Footprint>& first = info.footprints[0];
  const bool is_dense = info.layer && info.layer->problem.shape.groups == 1;
  // Pixelwise layers use a flat tiling. A convolution does so only if it is 1x1, as comparing needs its rows.
  if (info.layer ? is_pointwise(info.layer->problem.shape) : !first || first->is_pixelwise())
    return Tiling::flat(pixels_of(output).count(), is_dense ? run_length : 1);
  const Index tile = std::max<Index>(info.band_unit, 1);
  return Tiling::of(*first, tile, tile > 1 ? tile : is_dense ? run_length : light_run);
}

/// For a layer that has a tiling.
Reach reach_of(const Layer& layer, std::size_t input) {
  const std::optional<Footprint>& footprint = layer.info.footprints[input];
  if (!footprint) return Reach::everywhere;
  if (input == 0 && (layer.info.layer || !footprint->is_pixelwise())) return Reach::through_window;
  return footprint->is_pixelwise() ? Reach::same_pixel : Reach::everywhere;
}

class FramesPlanner {
 public:
  FramesPlanner(Program& program, std::size_t most_bytes)
      : program_(program), graph_(program.graph), bytes_left_(most_bytes) {}

  void add(const Layer& layer, std::optional<float> tolerance) {
    const Node& node = graph_.nodes[layer.node];
    layers_.push_back(node.deferred || node.traits.random ? std::nullopt : consider(layer, tolerance));
    for (const ValueId id : node.outputs) {
      if (id == no_value) continue;
      writers_[graph_.values[id].root].push_back({layers_.size() - 1, id});
      if (layers_.back()) graph_.values[graph_.values[id].root].pinned = true;
    }
  }

  std::vector<std::optional<KeptLayer>> take() { return std::move(layers_); }

 private:
  struct Writer {
    std::size_t layer;
    ValueId value;
  };

  std::optional<KeptLayer> consider(const Layer& layer, std::optional<float> tolerance) {
    const Node& node = graph_.nodes[layer.node];
    const std::optional<Tiling> tiling = tiling_of(graph_, layer);
    KeptLayer kept{.plan = plan_of(layer, tiling.value_or(Tiling{}), tolerance)};
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == no_value) continue;
      link(node.inputs[index], tiling ? reach_of(layer, index) : Reach::everywhere, kept.links);
    }
    // Keeping the output is of no use if all of it is new in every run.
    const auto defeats = [&](const Link& link) {
      return !link.writer && !(link.reach == Reach::through_window && kept.plan.comparison);
    };
    if (kept.links.empty() || std::ranges::any_of(kept.links, defeats)) return {};

    kept.bytes = kept.plan.bytes();
    for (const ValueId id : node.outputs) {
      if (id == no_value) continue;
      const Value& root = graph_.values[graph_.values[id].root];
      if (!root.pinned) kept.bytes += root.byte_size();
    }
    if (kept.bytes > bytes_left_) return {};
    bytes_left_ -= kept.bytes;
    return kept;
  }

  [[nodiscard]] FramePlan plan_of(const Layer& layer, const Tiling& tiling,
                                  std::optional<float> tolerance) const {
    const ConvLayer* conv = layer.info.layer.get();
    if (conv == nullptr) {
      const Value& output = graph_.values[std::ranges::min(graph_.nodes[layer.node].outputs)];
      return {tiling, static_cast<double>(output.count())};
    }
    FramePlan plan{tiling, layer.info.cycles};
    // A depthwise layer takes hardly longer to compute than to compare.
    const bool depthwise = conv->problem.shape.groups > 1 && conv->problem.shape.group_inputs() == 1;
    if (tolerance && !depthwise && InputPixels::suit(conv->problem)) {
      plan.comparison = {program_.backend.kernels, conv->problem, *tolerance,
                         program_.options.reuse.adaptive};
    }
    return plan;
  }

  /// Views and concatenations share memory, so an input may have several writers, which see it otherwise.
  void link(ValueId id, Reach reach, std::vector<Link>& links) {
    const Value& input = graph_.values[id];
    if (graph_.values[input.root].external) {
      links.push_back({.writer = {}, .reach = reach});
      return;
    }
    const std::optional<PixelSlot> read = slot_of(input);
    for (const Writer& writer : writers_[input.root]) {
      const Value& output = graph_.values[writer.value];
      const std::optional<PixelSlot> written = slot_of(output);
      const bool same_pixels = read && written && read->stride == written->stride &&
                               pixels_of(input).shape == pixels_of(output).shape;
      if (same_pixels &&
          (read->channels.end <= written->channels.begin || written->channels.end <= read->channels.begin)) {
        continue;
      }
      const std::optional<KeptLayer>& kept = layers_[writer.layer];
      const bool has_pixels = kept && kept->plan.tiling.output_pixels() == pixels_of(input).count();
      links.push_back({kept ? std::optional(writer.layer) : std::nullopt, reach,
                       has_pixels && (same_pixels || writer.value == id)});
    }
  }

  const Program& program_;
  Graph& graph_;
  std::size_t bytes_left_;
  std::vector<std::optional<KeptLayer>> layers_;
  std::map<ValueId, std::vector<Writer>> writers_;  ///< of each root, so far
};

class FrameCache final : public ReuseState {
 public:
  FrameCache(const Program& program, const std::vector<std::optional<KeptLayer>>& layers)
      : program_(program) {
    std::size_t bytes = 0;
    for (const std::optional<KeptLayer>& layer : layers) bytes += layer ? layer->plan.cache_bytes() : 0;
    copies_ = Buffer(bytes);
    auto* memory = copies_.data<float>();
    for (const std::optional<KeptLayer>& layer : layers) {
      entries_.push_back(layer ? std::make_unique<Entry>(Entry{*layer, FrameLayer(layer->plan, memory)})
                               : nullptr);
      if (layer) memory += layer->plan.cache_bytes() / sizeof(float);
    }
    for (const Node& node : program.graph.nodes) inputs_.resize(std::max(inputs_.size(), node.inputs.size()));
  }

  void run(std::size_t layer, const RunContext& context) override {
    const Kernel& kernel = program_.layers[layer].kernel;
    if (!entries_[layer]) {
      kernel(context);
      return;
    }
    auto& [kept, state] = *entries_[layer];
    state.begin();
    for (const Link& link : kept.links) pass_changes(link, state);
    std::ranges::copy(context.inputs, inputs_.begin());
    inputs_[0] = reinterpret_cast<const std::byte*>(state.decide(context.input(0), context.workers));
    if (state.wanted().none()) return;

    RunContext masked = context;
    masked.inputs = std::span(inputs_).first(context.inputs.size());
    if (!state.wanted().all()) masked.region.marks = state.wanted().marks();
    kernel(masked);
  }

  void reset() override {
    for (const auto& entry : entries_) {
      if (entry) entry->state.reset();
    }
  }

  [[nodiscard]] LayerReuse statistics(std::size_t layer) const override {
    if (!entries_[layer]) return {};
    LayerReuse statistics = entries_[layer]->state.statistics();
    statistics.bytes = entries_[layer]->kept.bytes;
    return statistics;
  }

 private:
  struct Entry {
    const KeptLayer& kept;
    FrameLayer state;
  };

  void pass_changes(const Link& link, FrameLayer& state) const {
    const Mask* written = link.writer ? &entries_[*link.writer]->state.wanted() : nullptr;
    if (written != nullptr && written->none()) return;
    Mask& mask = link.reach == Reach::through_window ? state.changed() : state.forced();
    if (written != nullptr && link.aligned && link.reach != Reach::everywhere) {
      mask.add(*written);
    } else {
      mask.fill(true);
    }
  }

  const Program& program_;
  Buffer copies_;  ///< of all layers' inputs, in one block so that it gets huge pages
  std::vector<std::unique_ptr<Entry>> entries_;  ///< null for a layer that takes no part
  std::vector<const std::byte*> inputs_;
};

struct FramesPlan final : ReusePlan {
  [[nodiscard]] std::unique_ptr<ReuseState> new_state(const Program& program) const override {
    return std::make_unique<FrameCache>(program, layers);
  }
  [[nodiscard]] bool takes_over(std::size_t layer) const override { return static_cast<bool>(layers[layer]); }

  std::vector<std::optional<KeptLayer>> layers;
};

}  // namespace

std::shared_ptr<const ReusePlan> plan_frames(Program& program, const LayerTolerances& tolerances,
                                             std::size_t most_bytes) {
  FramesPlanner planner(program, most_bytes);
  for (std::size_t layer = 0; layer < program.layers.size(); ++layer)
    planner.add(program.layers[layer], tolerances[layer]);
  auto plan = std::make_shared<FramesPlan>();
  plan->layers = planner.take();
  for (const std::optional<KeptLayer>& layer : plan->layers) plan->bytes += layer ? layer->plan.bytes() : 0;
  return plan;
}

}  // namespace tilefold
