#include "runtime/reuse/frame_graph.hpp"

#include <algorithm>
#include <map>

#include "graph/containers.hpp"
#include "graph/custom_nodes.hpp"
#include "graph/randomness.hpp"
#include "reuse/options.hpp"
#include "runtime/program.hpp"

namespace tilefold {
namespace {

/// The first channel of an image, whose axes are batch, channel and then those of space.
View pixels_of(const View& image) {
  View pixels = image;
  if (pixels.rank() >= 3) pixels.shape[1] = 1;
  return pixels;
}

/// Where the channels of every pixel lie, in an image whose pixels do not overlap in its root.
struct PixelSlot {
  Index stride;
  Range channels;
};

std::optional<PixelSlot> slot_of(const View& image) {
  const std::optional<Index> stride = image.rank() >= 3 ? pixel_stride(pixels_of(image)) : std::nullopt;
  if (!stride) return {};
  const Range channels{image.offset, image.offset + (image.shape[1] - 1) * image.strides[1] + 1};
  return channels.end <= *stride ? std::optional(PixelSlot{*stride, channels}) : std::nullopt;
}

bool lie_alike(const View& a, const View& b) {
  if (a.shape != b.shape || a.offset != b.offset || a.strides.size() != b.strides.size()) return false;
  for (std::size_t axis = 0; axis < a.strides.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

Tiling tiling_of(const View& image, Index tile) {
  const Index height = image.height();
  const Index width = image.shape.back();
  return Tiling::of({image.shape[0], {height, height}, {width, width}}, tile, tile);
}

bool is_image(const Value& value) {
  return value.has_shape && (value.rank() == 3 || value.rank() == 4) && value.count() > 0;
}

/// Whether the same inputs may give other outputs. A custom operator may read a sensor, or keep state.
bool may_vary(const Node& node) {
  if (may_be_random(node) || custom_operator_of(node) != nullptr) return true;
  return std::ranges::any_of(
      bodies_of(node), [](const Body& body) { return std::ranges::any_of(body.graph->nodes, may_vary); });
}

class GraphBuilder {
 public:
  GraphBuilder(const Program& program, std::vector<FrameNode>& nodes)
      : program_(program), graph_(program.graph), nodes_(nodes) {}

  void add_input(ValueId id) {
    const Value& input = graph_.values[id];
    FrameNode& node = nodes_.emplace_back();
    node.is_volatile = !input.has_shape || is_container(input.type);
    if (!node.is_volatile) node.held = {input.byte_size()};
    const std::optional<View> image = node.held && is_comparable(input.type) ? as_image(id) : std::nullopt;
    writers_[input.root].push_back({nodes_.size() - 1, image.value_or(input)});
    if (!image || !node.held) return;
    node.tiling = tiling_of(*image, 1);
    const Index channels = image->shape[1];
    const Index plane = image->height() * image->shape.back();
    const ImageStrides strides = is_planar(*image) ? ImageStrides{channels * plane, 0, 1, plane}
                                                   : ImageStrides{channels * plane, 0, channels, 1};
    node.held->pixels.emplace(*program_.backend.kernels, input.type, strides, image->shape[0], plane,
                              channels);
  }

  void add_layer(const Layer& layer) {
    const Node& source = graph_.nodes[layer.node];
    FrameNode& node = nodes_.emplace_back();
    node.is_volatile = source.deferred || source.traits.random;
    if (!node.is_volatile && is_worth_marking(layer)) {
      node.tiling = tiling_of(graph_.values[source.outputs[0]], layer.info.band_unit);
      node.image = image_of(source);
    }
    const bool joins_channels = node.image && source.traits.as<kind::Concat>() != nullptr;
    Index channel = 0;
    for (std::size_t index = 0; index < source.inputs.size(); ++index) {
      if (source.inputs[index] == no_value) continue;
      const Value& input = graph_.values[source.inputs[index]];
      // A part that lies in place reaches the readers without the Concat.
      if (!joins_channels || inside(channel - node.image->first_channel, node.image->pixels.channels()))
        link(input, node.tiling ? layer.info.footprints[index] : std::nullopt, layer.info.band_unit);
      if (joins_channels) channel += input.shape[1];
    }
    Index elements = 0;
    for (const ValueId id : source.outputs) {
      if (id == no_value) continue;
      const Value& output = graph_.values[id];
      writers_[output.root].push_back({nodes_.size() - 1, output});
      if (node.is_volatile) continue;
      node.output_bytes += output.byte_size();
      elements += output.count();
    }
    node.cycles = layer.info.cycles > 0 ? layer.info.cycles : static_cast<double>(elements) / 2;
  }

  void add_output(const Value& output) {
    for (const Writer& writer : writers_[output.root]) nodes_[writer.node].last_reader = nodes_.size();
  }

 private:
  struct Writer {
    std::size_t node;
    View view;
  };

  [[nodiscard]] bool is_worth_marking(const Layer& layer) const {
    const KernelInfo& info = layer.info;
    // Under BLIS, which takes no bands, every pixel is computed anyway.
    if (info.footprints.empty() || info.band_unit == 0) return false;
    const ValueId output = graph_.nodes[layer.node].outputs[0];
    // So it is by a DepthToSpace, whose marks serve only its readers.
    const bool enlarges = info.band_unit > 1 && !info.conv;
    return is_image(graph_.values[output]) && !(enlarges && &layer == &program_.layers.back());
  }

  /// An input with its channels on axis 1, either planar or channels-last. Nothing if it is not clear which
  /// axis has them.
  [[nodiscard]] std::optional<View> as_image(ValueId id) const {
    const Value& input = graph_.values[id];
    if (input.count() == 0) return {};
    for (std::size_t layer = 0; layer < program_.layers.size(); ++layer) {
      if (!is_convolution(program_, layer)) continue;
      const Value& read = graph_.values[program_.node_of(layer).inputs[0]];
      if (read.root == id && is_image(read) && read.count() == input.count() &&
          (is_planar(read) || pixel_stride(read) == read.shape[1]))
        return read;
    }
    // Otherwise it must look like a picture: HW, CHW, HWC, NCHW or NHWC.
    if (input.rank() < 2 || input.rank() > 4) return {};
    Shape shape = input.shape;
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    for (const View& view : {planar_view(shape), permuted(planar_view(shape), {0, 3, 1, 2})}) {
      if (view.shape[1] <= Blocks::most_channels && std::min(view.shape[2], view.shape[3]) >= Blocks::side)
        return view;
    }
    return {};
  }

  /// The channels of its output that a node writes. A Concat leaves out the parts that already lie there.
  /// Nothing if they are not consecutive, or if it joins along another axis.
  [[nodiscard]] std::optional<Range> written_channels(const Node& node) const {
    const Value& output = graph_.values[node.outputs[0]];
    if (node.traits.as<kind::Concat>() == nullptr) return Range{0, output.shape[1]};
    if (node.traits.as<kind::Concat>()->axis != 1) return {};
    Range written;
    Range channels;
    for (const ValueId id : node.inputs) {
      const Value& input = graph_.values[id];
      channels = {channels.end, channels.end + input.shape[1]};
      if (input.root == output.root && input.strides == output.strides &&
          input.offset == output.offset + channels.begin * output.strides[1])
        continue;
      if (written.size() > 0 && written.end != channels.begin) return {};
      written = hull(written, channels);
    }
    return written;
  }

  [[nodiscard]] std::optional<FrameNode::Image> image_of(const Node& node) const {
    const Value& output = graph_.values[node.outputs[0]];
    const std::optional<PixelSlot> slot = slot_of(output);
    const std::optional<Range> written = written_channels(node);
    if (!slot || slot->channels.size() != output.shape[1] || !written || written->size() == 0 ||
        !is_comparable(output.type) || node.inputs.size() >= most_staged_operands)
      return {};
    const Index plane = output.height() * output.shape.back();
    return FrameNode::Image{{*program_.backend.kernels,
                             output.type,
                             {.image = plane * slot->stride, .pixel = slot->stride, .channel = 1},
                             output.shape[0],
                             plane,
                             written->size()},
                            written->begin};
  }

  void link(const Value& input, const std::optional<Footprint>& footprint, Index tile) {
    const std::optional<PixelSlot> read = input.has_shape ? slot_of(input) : std::nullopt;
    for (const auto& [index, view] : writers_[input.root]) {
      FrameNode& writer = nodes_[index];
      bool same_pixels = lie_alike(view, input);
      if (std::optional<PixelSlot> written = writer.tiling ? slot_of(view) : std::nullopt;
          read && written && read->stride == written->stride &&
          pixels_of(input).shape == pixels_of(view).shape) {
        if (writer.image) {
          written->channels =
              Range{0, writer.image->pixels.channels()}.shifted(view.offset + writer.image->first_channel);
        }
        if (read->channels.end <= written->channels.begin || written->channels.end <= read->channels.begin)
          continue;
        same_pixels = true;
      }
      writer.last_reader = nodes_.size() - 1;
      ++writer.readers;
      FrameNode& node = nodes_.back();
      FrameNode::Link& added = node.links.emplace_back(FrameNode::Link{index});
      if (!footprint || !same_pixels || !writer.tiling) continue;
      const Tiling tiling = Tiling::of(*footprint, tile, tile);
      if (tiling.input_pixels() == writer.pixels() && tiling.count() == node.tiles()) added.tiling = tiling;
    }
  }

  const Program& program_;
  const Graph& graph_;
  std::vector<FrameNode>& nodes_;
  std::map<ValueId, std::vector<Writer>> writers_;  ///< of each root, so far
};

}  // namespace

Index FrameNode::row_bytes() const {
  if (!image || !tiling) return 0;
  return tiling->x.outputs * image->pixels.strides().pixel *
         static_cast<Index>(size_of(image->pixels.type()));
}

double FrameNode::keeping_cycles() const {
  if (!image) return 0;
  // Memory sets the pace, so these hardly depend on the ISA.
  constexpr double per_byte = 0.25;
  constexpr double per_pixel = 20;
  const auto bytes =
      static_cast<double>(image->pixels.channels()) * static_cast<double>(size_of(image->pixels.type()));
  return static_cast<double>(pixels()) * (per_pixel + per_byte * bytes);
}

FrameGraph::FrameGraph(const Program& program, const LayerTolerances& tolerances)
    : inputs(program.graph.inputs.size()),
      has_gate(has_noise_gate(program.options.reuse)),
      is_adaptive(program.options.reuse.adaptive),
      repeats(std::ranges::none_of(program.graph.nodes, may_vary)) {
  const Graph& graph = program.graph;
  GraphBuilder builder(program, nodes);
  for (const Port& input : graph.inputs) builder.add_input(input.value);
  for (const Layer& layer : program.layers) builder.add_layer(layer);
  for (const Port& output : graph.outputs) builder.add_output(graph.values[output.value]);

  for (std::size_t index = 0; index < inputs; ++index) repeats = repeats && !nodes[index].is_volatile;
  set_tolerances(*this, program, tolerances);
}

}  // namespace tilefold
