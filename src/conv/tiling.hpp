// A footprint whose output is cut into tiles, which are computed or skipped whole.
#pragma once

#include <algorithm>

#include "conv/footprint.hpp"
#include "conv/region.hpp"

namespace tilefold {

struct TileAxis : AxisFootprint {
  Index tile = 1;  ///< outputs in a whole tile
  Index count = ceil_div(outputs, tile);

  // These three are for an axis that has a window.
  /// Inputs under a whole tile, padding included.
  [[nodiscard]] Index span() const { return input_span(window, {0, tile}).size(); }
  /// From one tile's inputs to the next's.
  [[nodiscard]] Index step() const { return tile * window.stride; }
  /// A tile's first input; negative in the padding.
  [[nodiscard]] Index start(Index index) const { return input_position(window, index * tile); }

  [[nodiscard]] Range inputs_of(Range tiles) const { return reads(tiles.scaled(tile)); }
  [[nodiscard]] Range inputs_of(Index index) const { return inputs_of(Range{index, index + 1}); }
  [[nodiscard]] Range outputs_of(Range tiles) const { return tiles.scaled(tile).clamped(outputs); }
  [[nodiscard]] Range outputs_of(Index index) const { return outputs_of(Range{index, index + 1}); }
  /// The tiles that read any of these inputs.
  [[nodiscard]] Range tiles_over(Range pixels) const {
    const Range found = readers(pixels);
    return found.size() > 0 ? found.blocks(tile) : Range{};
  }
};

struct TilePosition {
  Index image = 0;
  Index y = 0;
  Index x = 0;
};

/// Tiles and pixels are both numbered by image, then row, then column.
struct Tiling {
  Index images = 1;
  TileAxis y{};
  TileAxis x{};

  static Tiling of(const Footprint& footprint, Index tile_height, Index tile_width) {
    return {footprint.images, {footprint.y, tile_height}, {footprint.x, tile_width}};
  }

  /// Whether tiles, inputs and outputs are all the same pixels.
  [[nodiscard]] bool is_pixelwise() const { return y.reads_own() && x.reads_own() && y.tile * x.tile == 1; }
  [[nodiscard]] Index count() const { return images * y.count * x.count; }
  [[nodiscard]] Index input_pixels() const { return images * y.inputs * x.inputs; }
  [[nodiscard]] Index output_pixels() const { return images * y.outputs * x.outputs; }
  [[nodiscard]] TilePosition position(Index tile) const {
    const Index row = tile / x.count;
    return {row / y.count, row % y.count, tile % x.count};
  }
  [[nodiscard]] Index first_output(TilePosition at) const {
    return (at.image * y.outputs + at.y * y.tile) * x.outputs + at.x * x.tile;
  }
  [[nodiscard]] Index first_output(Index tile) const { return first_output(position(tile)); }

  /// Calls `visit(row, pixels)` on each row of a tile's output.
  template <class Visit>
  void for_each_output_row(Index tile, const Visit& visit) const {
    const TilePosition at = position(tile);
    Index first = first_output(at);
    for (Index row = 0; row < y.outputs_of(at.y).size(); ++row, first += x.outputs) {
      visit(row, Range{first, first + x.outputs_of(at.x).size()});
    }
  }
};

/// Calls `visit(image, y, first)` on each row of tiles, with the number of its first tile.
template <class Visit>
void for_each_tile_row(const Tiling& tiling, const Visit& visit) {
  const Index down = tiling.y.count;
  const Index across = tiling.x.count;
  for (Index image = 0; image < tiling.images; ++image) {
    for (Index y = 0; y < down; ++y) visit(image, y, (image * down + y) * across);
  }
}

}  // namespace tilefold
