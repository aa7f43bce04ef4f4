// Winograd's transforms along one axis. With the same eight points, F(6,3), F(5,4) and F(4,5) share the input
// transform, and differ on the way out only in which output takes the point at infinity.
#pragma once

#include "microkernels/templates/winograd.hpp"

namespace tilefold::kernels {

template <class S>
class RowWinograd {
  using Sums = Winograd<S, row_winograd_variant>;
  static constexpr int points = winograd_variants[row_winograd_variant].points();
  static constexpr int most_outputs = winograd_variants[row_winograd_variant].outputs;

  /// Calls `body` with each tile's number, and its distance in pixels from the first.
  template <class Body>
  TILEFOLD_INLINE static void for_each_tile(const RowTiles& tiles, const Body& body) {
    for (Index tile = 0, pixel = 0, phase = tiles.phase; tile < tiles.count; ++tile, ++pixel) {
      body(tile, pixel);
      if (++phase < tiles.dilation) continue;
      phase = 0;
      pixel += (tiles.outputs - 1) * tiles.dilation;
    }
  }

  template <int... I>
  TILEFOLD_INLINE static void input_tiles(const RowWinogradInput row, Indices<I...> all) {
    const Index dilation = row.tiles.dilation;
    for_each_tile(row.tiles, [&](Index tile, Index pixel) TILEFOLD_INLINE_LAMBDA {
      const auto pixel_at = [&](int point) TILEFOLD_INLINE_LAMBDA {
        const Index x = row.left + pixel + point * dilation;
        return point < row.points && x >= 0 && x < row.width ? row.pixels + x * row.pixel_stride : zero_row;
      };
      const float* const from[] = {pixel_at(I)...};
      float* const to = row.transformed + tile * row.tile_stride;
      for_each_vector<S>(row.channels, [&](Index c, auto lanes) TILEFOLD_INLINE_LAMBDA {
        Sums::store_points(to + c, row.point_stride, all, lanes.load(from[I] + c)...);
      });
    });
  }

  template <int... O>
  TILEFOLD_INLINE static void output_tiles(const RowWinogradOutput row, Indices<O...> all) {
    const Index dilation = row.tiles.dilation;
    const Index outputs = row.tiles.outputs;
    const Index stride = row.pixel_stride * dilation;
    for_each_tile(row.tiles, [&](Index tile, Index pixel) TILEFOLD_INLINE_LAMBDA {
      const Index room = row.width - pixel;
      const Index count = room >= outputs * dilation ? outputs : (room + dilation - 1) / dilation;
      const float* const from = row.transformed + tile * row.tile_stride;
      float* const to = row.output + pixel * row.pixel_stride;
      Epilogue epilogue = row.epilogue;
      if (epilogue.residual != nullptr) epilogue.residual += pixel * epilogue.residual_stride;
      epilogue.residual_stride *= dilation;
      for_each_vector<S>(row.channels, [&](Index c, auto lanes) TILEFOLD_INLINE_LAMBDA {
        const Vec<S> bias = load_bias<S>(epilogue, c, lanes);
        const Vec<S> last = S::add(bias, S::load(from + (points - 1) * row.point_stride + c));
        store_pixels<S>(
            epilogue, 0, c, count, to, stride, lanes, all,
            S::add(Sums::template output_value<O>(from + c, row.point_stride, IndicesTo<points>{}),
                   O + 1 == outputs && O + 1 < most_outputs ? last : bias)...);
      });
      activate_outputs<S>(epilogue.activation, 0, {to, stride, count, row.channels});
    });
  }

 public:
  static void input(const RowWinogradInput& row) { input_tiles(row, IndicesTo<points>{}); }
  static void output(const RowWinogradOutput& row) { output_tiles(row, IndicesTo<most_outputs>{}); }
};

}  // namespace tilefold::kernels
