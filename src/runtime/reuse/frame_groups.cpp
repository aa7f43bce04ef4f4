// Chooses the frame cache's groups by dynamic programming. The cost model follows one typical moving object.
// Within a group, its change widens with every window, and so does the halo that must be computed afresh. At
// the group's end, comparing narrows the change again, but the values that cross there must be kept.
#include <algorithm>

#include "runtime/reuse/frame_graph.hpp"

namespace tilefold {
namespace {

/// The scene: so many objects, each this share of the picture's width and height.
constexpr double most_objects = 10;
constexpr double object_side = 0.05;
/// Starting a kernel on a run of pixels costs as much as so many of them.
constexpr Index pixels_per_run = 3;
/// For the masks of each kept value, and the cache misses that come before its pixels stream.
constexpr double cycles_to_keep = 25'000;
constexpr std::size_t longest_group = 32;

/// Pixels of one image. Empty stands for none.
struct Box {
  Range y{};
  Range x{};

  void add(const Box& other) { *this = {hull(y, other.y), hull(x, other.x)}; }
};

Box whole(const FrameNode& node) {
  return node.tiling ? Box{{0, node.tiling->y.outputs}, {0, node.tiling->x.outputs}} : Box{{0, 1}, {0, 1}};
}

Box object_in(const FrameNode& node) {
  const auto middle = [](Range all) {
    const auto side =
        static_cast<Index>(object_side * static_cast<double>(all.end)) + 3;  // comparing leaves a fringe
    return Range{0, side}.shifted((all.end - side) / 2).clamped(all.end);
  };
  return {middle(whole(node).y), middle(whole(node).x)};
}

/// An object is as likely to lie anywhere on the tiles, so it takes in their mean excess.
Box in_tiles(const FrameNode& node, const Box& box) {
  if (!node.tiling || box.y.size() <= 0) return box;
  const auto widen = [](Range range, const TileAxis& axis) {
    return Range{range.begin - (axis.tile - 1) / 2, range.end + axis.tile / 2}.clamped(axis.outputs);
  };
  return {widen(box.y, node.tiling->y), widen(box.x, node.tiling->x)};
}

double share_of(const FrameNode& node, const Box& box, double objects) {
  const auto area = [](const Box& of) {
    return static_cast<double>(of.y.size()) * static_cast<double>(of.x.size());
  };
  const Box with_overhead{box.y,
                          {box.x.begin, box.x.end + (node.tiles() == node.pixels() ? pixels_per_run : 0)}};
  return std::min(objects * area(with_overhead) / area(whole(node)), 1.0);
}

/// The cycles of a run, for the group of the nodes `first` to `end`.
double cycles_of(const FrameGraph& graph, std::size_t first, std::size_t end, double price) {
  std::vector<Box> changed(end - first);
  std::vector<Box> needed(end - first);
  for (std::size_t index = first; index < end; ++index) {
    const FrameNode& node = graph.nodes[index];
    Box box = node.is_volatile ? whole(node) : Box{};
    for (const auto& [writer, tiling] : node.links) {
      const FrameNode& source = graph.nodes[writer];
      const Box from = writer >= first               ? changed[writer - first]
                       : source.image || source.held ? object_in(source)
                                                     : whole(source);
      box.add(tiling ? Box{tiling->y.readers(from.y), tiling->x.readers(from.x)} : whole(node));
    }
    changed[index - first] = in_tiles(node, box);
  }

  double cycles = 0;
  for (std::size_t index = end; index-- > first;) {
    const FrameNode& node = graph.nodes[index];
    const bool is_kept = node.last_reader >= end && !node.is_volatile;
    const bool in_place = writes_in_place(graph, index, [&](std::size_t writer) { return writer < first; });
    const Box wanted = is_kept && (node.image || in_place)           ? changed[index - first]
                       : is_kept || node.is_volatile || !node.tiling ? whole(node)
                                                                     : in_tiles(node, needed[index - first]);
    cycles += share_of(node, wanted, graph.is_adaptive ? most_objects : 1) *
              (node.cycles + (is_kept && !in_place ? node.keeping_cycles() : 0));
    if (is_kept)
      cycles += (graph.is_adaptive ? cycles_to_keep : 0) + price * static_cast<double>(node.output_bytes);
    for (const auto& [writer, tiling] : node.links) {
      if (writer < first) continue;
      needed[writer - first].add(tiling ? Box{tiling->y.reads(wanted.y), tiling->x.reads(wanted.x)}
                                        : whole(graph.nodes[writer]));
    }
  }
  return cycles;
}

}  // namespace

bool writes_in_place(const FrameGraph& graph, std::size_t index, FunctionRef<bool(std::size_t)> is_whole) {
  const FrameNode& node = graph.nodes[index];
  // The others are worth comparing.
  const bool is_output = node.last_reader == graph.nodes.size();
  return is_output && node.tiling && std::ranges::all_of(node.links, [&](const FrameNode::Link& link) {
           return is_whole(link.writer) && graph.nodes[link.writer].tolerance == 0;
         });
}

std::vector<std::size_t> choose_groups(const FrameGraph& graph, double price) {
  struct Best {
    double cycles = 0;      ///< of the nodes before some point
    std::size_t first = 0;  ///< of the group that ends there
  };
  const std::size_t count = graph.nodes.size();
  std::vector<Best> best(count + 1);
  for (std::size_t end = graph.inputs + 1; end <= count; ++end) {
    for (std::size_t first = end; first-- > graph.inputs && end - first <= longest_group;) {
      const double cycles = best[first].cycles + cycles_of(graph, first, end, price);
      if (first + 1 == end || cycles < best[end].cycles) best[end] = {cycles, first};
    }
  }
  // Past the depth where keeping pays, one last group of any length computes everything.
  double rest = 0;
  for (std::size_t first = count; first-- > graph.inputs;) {
    const FrameNode& node = graph.nodes[first];
    rest += node.cycles + (node.last_reader == count ? price * static_cast<double>(node.output_bytes) : 0);
    if (best[first].cycles + rest <= best[count].cycles) best[count] = {best[first].cycles + rest, first};
  }

  std::vector<std::size_t> ends;
  for (std::size_t end = count; end > graph.inputs; end = best[end].first) ends.insert(ends.begin(), end);
  return ends;
}

}  // namespace tilefold
