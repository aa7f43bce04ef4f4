// A program as the frame cache sees it: how a change passes from pixel to pixel, and which values are kept.
//
// Its *nodes* are the program's inputs, and then its layers. The layers are cut into *groups*. A node whose
// output is read after its group is *kept*: the output lasts from run to run. The other outputs are computed
// afresh, and only where a kept one needs them.
#pragma once

#include <optional>
#include <vector>

#include "conv/tiling.hpp"
#include "reuse/frames/held_input.hpp"
#include "runtime/reuse/reuse.hpp"

namespace tilefold {

/// Lets a layer that is computed into a staging buffer have its operands on the stack.
inline constexpr std::size_t most_staged_operands = 32;

struct FrameNode {
  /// From one writer of one input. Views and concatenations share memory, so an input may have several.
  struct Link {
    std::size_t writer;
    /// Over the writer's pixels. Without one, every pixel of the output reads all of them.
    std::optional<Tiling> tiling{};
  };

  /// The part of a layer's output that it writes itself, if that can be compared pixel by pixel.
  struct Image {
    Pixels pixels;
    Index first_channel;
  };

  std::vector<Link> links{};
  /// Over its own pixels. Without one it computes its whole output or nothing, and counts as one pixel.
  std::optional<Tiling> tiling{};
  std::optional<Image> image{};
  std::optional<HeldInput::Plan> held{};  ///< for an input
  /// Whether its output is new in every pass: it is random, or its shapes depend on data.
  bool is_volatile = false;
  std::size_t last_reader = 0;  ///< past all nodes for an output of the graph
  int readers = 0;              ///< links to it
  double cycles = 0;
  std::size_t output_bytes = 0;
  float tolerance = 0;  ///< of its output

  [[nodiscard]] Index pixels() const { return tiling ? tiling->output_pixels() : 1; }
  [[nodiscard]] Index tiles() const { return tiling ? tiling->count() : 1; }
  /// Of its `image`, with the channels that lie between its pixels.
  [[nodiscard]] Index row_bytes() const;
  /// An estimate for comparing and storing all its pixels.
  [[nodiscard]] double keeping_cycles() const;
};

struct FrameGraph {
  FrameGraph(const Program& program, const LayerTolerances& tolerances);

  std::size_t inputs;
  bool has_gate;
  /// Otherwise the groups are chosen for a single small change, however little that saves.
  bool is_adaptive;
  std::vector<FrameNode> nodes;
  /// False if the same inputs may give other outputs.
  bool repeats = true;
};

/// Of any type.
bool is_convolution(const Program& program, std::size_t layer);

/// Gives each value the least tolerance of the convolutions that it reaches first, and completes the inputs'
/// plans.
void set_tolerances(FrameGraph& graph, const Program& program, const LayerTolerances& tolerances);

/// Whether a node can write its marked pixels straight into a kept output. Its kernel may go beyond the
/// marks, so what it reads must be whole, and unchanged outside them. `is_whole(writer)` tells the first.
bool writes_in_place(const FrameGraph& graph, std::size_t index, FunctionRef<bool(std::size_t)> is_whole);

/// Where the groups end, in order. `price` is in cycles for each byte that is kept.
std::vector<std::size_t> choose_groups(const FrameGraph& graph, double price);

}  // namespace tilefold
