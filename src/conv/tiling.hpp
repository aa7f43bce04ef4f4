// How a layer's output is cut into tiles, and which input pixels each tile reads.
#pragma once

#include <algorithm>

#include "core/arithmetic.hpp"

namespace tilefold {

struct TileAxis {
  Index inputs = 1;
  Index outputs = 1;
  Window window{};
  Index tile = 1;  ///< outputs in a whole tile

  [[nodiscard]] Index count() const { return ceil_div(outputs, tile); }
  /// Inputs under a whole tile, padding included.
  [[nodiscard]] Index span() const { return (tile - 1) * window.stride + window.span(); }
  /// From one tile's inputs to the next's.
  [[nodiscard]] Index step() const { return tile * window.stride; }
  /// A tile's first input; negative in the padding.
  [[nodiscard]] Index start(Index index) const { return index * step() - window.pad_begin; }

  /// The inputs under consecutive tiles.
  [[nodiscard]] Range reads(Range tiles) const {
    return {std::clamp<Index>(start(tiles.begin), 0, inputs),
            std::clamp<Index>(start(tiles.end - 1) + span(), 0, inputs)};
  }
  [[nodiscard]] Range reads(Index index) const { return reads(Range{index, index + 1}); }
  /// The tiles over any of these inputs.
  [[nodiscard]] Range readers(Range pixels) const {
    const Index below = pixels.begin + window.pad_begin - span();
    const Index above = pixels.end + window.pad_begin;
    return {below < 0 ? 0 : below / step() + 1, above > 0 ? std::min(ceil_div(above, step()), count()) : 0};
  }
  /// Whether each output reads the input in its own place, and no other.
  [[nodiscard]] bool reads_own() const {
    return inputs == outputs && window.span() == 1 && window.stride == 1 && window.pad_begin == 0;
  }
  [[nodiscard]] Range writes(Range tiles) const {
    return {tiles.begin * tile, std::min(tiles.end * tile, outputs)};
  }
  [[nodiscard]] Range writes(Index index) const { return writes(Range{index, index + 1}); }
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

  static Tiling of(const ConvShape& shape, Index tile_height, Index tile_width) {
    return {shape.batch,
            {shape.height, shape.out_height(), shape.y, tile_height},
            {shape.width, shape.out_width(), shape.x, tile_width}};
  }

  /// For a layer whose pixels each depend on the same pixel of its input, so that rows do not matter.
  static Tiling flat(Index pixels, Index tile_width) { return {1, {}, {pixels, pixels, {}, tile_width}}; }

  /// The same tiles, over an input that is laid out as the output is.
  [[nodiscard]] Tiling over_outputs() const {
    return {images, {y.outputs, y.outputs, {}, y.tile}, {x.outputs, x.outputs, {}, x.tile}};
  }

  /// Whether tiles, inputs and outputs are all the same pixels.
  [[nodiscard]] bool is_pixelwise() const { return y.reads_own() && x.reads_own() && y.tile * x.tile == 1; }
  [[nodiscard]] Index count() const { return images * y.count() * x.count(); }
  [[nodiscard]] Index input_pixels() const { return images * y.inputs * x.inputs; }
  [[nodiscard]] Index output_pixels() const { return images * y.outputs * x.outputs; }
  [[nodiscard]] TilePosition position(Index tile) const {
    const Index row = tile / x.count();
    return {row / y.count(), row % y.count(), tile % x.count()};
  }
  [[nodiscard]] Index first_output(Index tile) const {
    const TilePosition at = position(tile);
    return (at.image * y.outputs + at.y * y.tile) * x.outputs + at.x * x.tile;
  }

  /// Calls `visit(row, pixels)` on each row of a tile's output.
  template <class Visit>
  void for_each_output_row(Index tile, const Visit& visit) const {
    const TilePosition at = position(tile);
    Index first = first_output(tile);
    for (Index row = 0; row < y.writes(at.y).size(); ++row, first += x.outputs) {
      visit(row, Range{first, first + x.writes(at.x).size()});
    }
  }
};

/// Calls `visit(image, y, first)` on each row of tiles, with the number of its first tile.
template <class Visit>
void for_each_tile_row(const Tiling& tiling, const Visit& visit) {
  const Index down = tiling.y.count();
  const Index across = tiling.x.count();
  for (Index image = 0; image < tiling.images; ++image) {
    for (Index y = 0; y < down; ++y) visit(image, y, (image * down + y) * across);
  }
}

}  // namespace tilefold
