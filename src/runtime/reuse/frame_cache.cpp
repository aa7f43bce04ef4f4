// The frame cache over a whole program: which steps keep their outputs, and how changes pass between them.
#include <algorithm>
#include <map>

#include "ops/conv_layer.hpp"
#include "reuse/frames/frame_layer.hpp"
#include "runtime/program.hpp"

namespace tilefold {
namespace {

/// How a change in one of a step's inputs reaches its output.
enum class Reach : std::uint8_t { through_window, same_pixel, everywhere };

struct Link {
  /// The step that writes the input, or nothing if it is new in every run.
  std::optional<std::size_t> writer;
  Reach reach = Reach::everywhere;
  /// Whether the writer's pixels are the input's.
  bool aligned = false;
};

struct KeptStep {
  FramePlan plan;
  std::vector<Link> links{};
  /// Of the output, if the kernel can be told which pixels to compute; otherwise 0.
  Index pixel_stride = 0;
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

Tiling window_tiling(const Value& input, const Value& output, Window y, Window x, Index tile_width) {
  const auto height = [](const Value& image) { return image.rank() == 4 ? image.shape[2] : 1; };
  return {output.shape[0],
          {height(input), height(output), y, 1},
          {input.shape.back(), output.shape.back(), x, tile_width}};
}

// The pixels in a tile, for layers that have none of their own. Shorter runs would leave the kernels'
// registers idle, and longer ones would take in too much that has not changed.
constexpr Index run_length = 3;
constexpr Index light_run = 4;

Tiling conv_tiling(const ConvLayer& layer) {
  const ConvShape& shape = layer.problem.shape;
  const Index tile = layer.convolution->tile();
  if (is_pointwise(shape)) return Tiling::flat(shape.out_pixels(), run_length);
  return Tiling::of(shape, tile, tile > 1 ? tile : shape.groups > 1 ? light_run : run_length);
}

/// Nothing for a step any of whose outputs may depend on any of its inputs.
std::optional<Tiling> tiling_of(const Graph& graph, const Step& step) {
  const Node& node = graph.nodes[step.node];
  if (step.info.layer) return conv_tiling(*step.info.layer);
  if (node.outputs.size() != 1 || node.inputs.empty() || node.inputs[0] == no_value) return {};
  const Value& input = graph.values[node.inputs[0]];
  const Value& output = graph.values[node.outputs[0]];
  if (output.rank() < 3 || output.rank() > 4 || output.type != DataType::float32) return {};
  if (const auto& windows = step.info.windows) {
    return window_tiling(input, output, windows->first, windows->second, light_run);
  }
  const auto* pad = node.traits.as<kind::ZeroPad>();
  if (pad != nullptr && output.rank() == 4 && pad->pads[0] == 0 && pad->pads[4] == 0 && input.count() > 0) {
    return window_tiling(input, output, {.pad_begin = pad->pads[2]}, {.pad_begin = pad->pads[3]}, 1);
  }
  const auto* join = node.traits.as<kind::Concat>();
  const bool by_pixel = !node.formula.empty() || node.traits.as<kind::Elementwise>() ||
                        (join != nullptr && join->axis == 1) || node.op == "Identity";
  if (!by_pixel) return {};
  return Tiling::flat(pixels_of(output).count(), 1);
}

class FramesPlanner {
 public:
  explicit FramesPlanner(Program& program)
      : program_(program), graph_(program.graph), bytes_left_(program.options.reuse.memory_limit) {}

  void add(const Step& step, std::optional<float> tolerance) {
    const Node& node = graph_.nodes[step.node];
    steps_.push_back(node.deferred ? std::nullopt : consider(step, tolerance));
    for (const ValueId id : node.outputs) {
      if (id == no_value) continue;
      writers_[graph_.values[id].root].push_back({steps_.size() - 1, id});
      if (steps_.back()) graph_.values[graph_.values[id].root].pinned = true;
    }
  }

  std::vector<std::optional<KeptStep>> take() { return std::move(steps_); }

 private:
  struct Writer {
    std::size_t step;
    ValueId value;
  };

  std::optional<KeptStep> consider(const Step& step, std::optional<float> tolerance) {
    const Node& node = graph_.nodes[step.node];
    const std::optional<Tiling> tiling = tiling_of(graph_, step);
    KeptStep kept{.plan = plan_of(step, tiling.value_or(Tiling{}), tolerance)};
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == no_value) continue;
      link(node.inputs[index], tiling ? reach_of(step, index) : Reach::everywhere, kept.links);
    }
    // Keeping the output is of no use if all of it is new in every run.
    const auto defeats = [&](const Link& link) {
      return !link.writer && !(link.reach == Reach::through_window && kept.plan.comparison);
    };
    if (kept.links.empty() || std::ranges::any_of(kept.links, defeats)) return {};

    // Pad copies to an offset within its output, where the marks would not line up.
    if (tiling && !node.traits.as<kind::ZeroPad>())
      kept.pixel_stride = pixel_stride(graph_.values[node.outputs[0]]).value_or(0);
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

  [[nodiscard]] FramePlan plan_of(const Step& step, const Tiling& tiling,
                                  std::optional<float> tolerance) const {
    const ConvLayer* layer = step.info.layer.get();
    if (layer == nullptr) {
      const Value& output = graph_.values[std::ranges::min(graph_.nodes[step.node].outputs)];
      return {tiling, static_cast<double>(output.count())};
    }
    FramePlan plan{tiling, layer->convolution->cycles()};
    // A depthwise layer takes hardly longer to compute than to compare.
    const bool depthwise = layer->problem.shape.groups > 1 && layer->problem.shape.group_inputs() == 1;
    if (tolerance && !depthwise && InputPixels::suit(layer->problem)) {
      plan.comparison = {program_.backend.kernels, layer->problem, *tolerance,
                         program_.options.reuse.adaptive};
    }
    return plan;
  }

  /// For a step that has a tiling.
  [[nodiscard]] Reach reach_of(const Step& step, std::size_t index) const {
    const Node& node = graph_.nodes[step.node];
    if (step.info.layer || step.info.windows || node.traits.as<kind::ZeroPad>()) {
      if (index == 0) return Reach::through_window;
      if (index != node.fusion.residual_input) return Reach::everywhere;
    }
    const bool broadcast =
        pixels_of(graph_.values[node.inputs[index]]).shape != pixels_of(graph_.values[node.outputs[0]]).shape;
    return broadcast ? Reach::everywhere : Reach::same_pixel;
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
      const std::optional<KeptStep>& kept = steps_[writer.step];
      const bool has_pixels = kept && kept->plan.tiling.output_pixels() == pixels_of(input).count();
      links.push_back({kept ? std::optional(writer.step) : std::nullopt, reach,
                       has_pixels && (same_pixels || writer.value == id)});
    }
  }

  const Program& program_;
  Graph& graph_;
  std::size_t bytes_left_;
  std::vector<std::optional<KeptStep>> steps_;
  std::map<ValueId, std::vector<Writer>> writers_;  ///< of each root, so far
};

class FrameCache final : public ReuseState {
 public:
  FrameCache(const Program& program, const std::vector<std::optional<KeptStep>>& steps) : program_(program) {
    std::size_t bytes = 0;
    for (const std::optional<KeptStep>& step : steps) bytes += step ? step->plan.cache_bytes() : 0;
    copies_ = Buffer(bytes);
    auto* memory = copies_.data<float>();
    for (const std::optional<KeptStep>& step : steps) {
      layers_.push_back(step ? std::make_unique<Layer>(Layer{*step, FrameLayer(step->plan, memory)})
                             : nullptr);
      if (step) memory += step->plan.cache_bytes() / sizeof(float);
    }
    for (const Step& step : program.steps) {
      inputs_.resize(std::max(inputs_.size(), program.graph.nodes[step.node].inputs.size()));
    }
  }

  void run(std::size_t step, const RunContext& context) override {
    const Kernel& kernel = program_.steps[step].kernel;
    if (!layers_[step]) {
      kernel(context);
      return;
    }
    auto& [kept, layer] = *layers_[step];
    layer.begin();
    for (const Link& link : kept.links) pass_changes(link, layer);
    std::ranges::copy(context.inputs, inputs_.begin());
    inputs_[0] = reinterpret_cast<const std::byte*>(layer.decide(context.input(0), context.workers));
    if (layer.wanted().none()) return;

    RunContext masked = context;
    masked.inputs = std::span(inputs_).first(context.inputs.size());
    if (!layer.wanted().all() && kept.pixel_stride > 0)
      masked.wanted = {layer.wanted().marks(), kept.pixel_stride};
    kernel(masked);
  }

  void reset() override {
    for (const auto& layer : layers_) {
      if (layer) layer->state.reset();
    }
  }

  [[nodiscard]] LayerReuse statistics(std::size_t step) const override {
    if (!layers_[step]) return {};
    LayerReuse statistics = layers_[step]->state.statistics();
    statistics.bytes = layers_[step]->kept.bytes;
    return statistics;
  }

 private:
  struct Layer {
    const KeptStep& kept;
    FrameLayer state;
  };

  void pass_changes(const Link& link, FrameLayer& layer) const {
    const Mask* written = link.writer ? &layers_[*link.writer]->state.wanted() : nullptr;
    if (written != nullptr && written->none()) return;
    Mask& mask = link.reach == Reach::through_window ? layer.changed() : layer.forced();
    if (written != nullptr && link.aligned && link.reach != Reach::everywhere) {
      mask.add(*written);
    } else {
      mask.fill(true);
    }
  }

  const Program& program_;
  Buffer copies_;  ///< of all layers' inputs, in one block so that it gets huge pages
  std::vector<std::unique_ptr<Layer>> layers_;  ///< null for a step that takes no part
  std::vector<const std::byte*> inputs_;
};

struct FramesPlan final : ReusePlan {
  [[nodiscard]] std::unique_ptr<ReuseState> new_state(const Program& program) const override {
    return std::make_unique<FrameCache>(program, steps);
  }

  std::vector<std::optional<KeptStep>> steps;
};

}  // namespace

std::shared_ptr<const ReusePlan> plan_frames(Program& program, const StepTolerances& tolerances) {
  FramesPlanner planner(program);
  for (std::size_t step = 0; step < program.steps.size(); ++step)
    planner.add(program.steps[step], tolerances[step]);
  program.arena = plan_arena(program.graph);
  auto plan = std::make_shared<FramesPlan>();
  plan->steps = planner.take();
  return plan;
}

}  // namespace tilefold
