#include "reuse/mask.hpp"

#include <cstring>

#include "conv/convolution.hpp"

namespace tilefold {
namespace {

using Word = std::uint64_t;
constexpr Index word = sizeof(Word);

Word load_word(const std::uint8_t* marks) {
  Word bytes = 0;
  std::memcpy(&bytes, marks, word);
  return bytes;
}

/// The first `count` marks of a word, in either byte order.
Word load_first(const std::uint8_t* marks, Index count) {
  static constexpr std::uint8_t keep[2 * word] = {1, 1, 1, 1, 1, 1, 1, 1};
  return load_word(marks) & load_word(keep + word - count);
}

bool any_marked(const std::uint8_t* marks, Range range) {
  Word found = 0;
  for (; range.size() > word; range.begin += word) found |= load_word(marks + range.begin);
  return (found | load_first(marks + range.begin, range.size())) != 0;
}

/// Rounds `count` up to whole blocks, which spares short rows a scalar tail.
void unite(const std::uint8_t* a, const std::uint8_t* b, std::uint8_t* to, Index count) {
  for (Index i = 0; i < count; i += 2 * word) {
    const Word both[] = {load_word(a + i) | load_word(b + i),
                         load_word(a + i + word) | load_word(b + i + word)};
    std::memcpy(to + i, both, sizeof both);
  }
}

void fill_rectangle(std::uint8_t* image, Index width, Range rows, Range columns, std::uint8_t mark) {
  for (Index y = rows.begin; y < rows.end; ++y)
    std::fill_n(image + y * width + columns.begin, columns.size(), mark);
}

/// Calls `visit(image, y, first)` on each row of tiles, with the number of its first tile.
template <class Visit>
void for_each_tile_row(const Tiling& tiling, const Visit& visit) {
  const Index down = tiling.y.count();
  const Index across = tiling.x.count();
  for (Index image = 0; image < tiling.images; ++image) {
    for (Index y = 0; y < down; ++y) visit(image, y, (image * down + y) * across);
  }
}

}  // namespace

Index Mask::count() const {
  if (state_ != State::mixed) return all() ? size_ : 0;
  Word total = 0;
  for (Index i = 0; i < size_; i += word) {
    // The product's top byte is the sum of all eight.
    total += load_first(marks() + i, std::min(word, size_ - i)) * 0x0101'0101'0101'0101 >> 56;
  }
  return static_cast<Index>(total);
}

void Mask::fill(bool marked) {
  const State state = marked ? State::all : State::none;
  if (state_ != state) std::fill_n(marks_.data(), size_, marked ? 1 : 0);
  state_ = state;
}

void Mask::add(const Mask& other) {
  if (other.all()) fill(true);
  if (!all() && !other.none()) unite(marks(), other.marks(), edit(), size_);
}

void mark_readers(const Tiling& tiling, const Mask& pixels, Mask& line, Mask& tiles) {
  if (pixels.all()) tiles.fill(true);
  if (pixels.none() || tiles.all()) return;
  const TileAxis x = tiling.x;
  const Index across = x.count();
  std::uint8_t* marks = tiles.edit();
  for_each_tile_row(tiling, [&](Index image, Index y, Index first) {
    const Range rows = tiling.y.reads(y);
    if (rows.size() == 0) return;
    const std::uint8_t* top = pixels.marks() + (image * tiling.y.inputs + rows.begin) * x.inputs;
    const std::uint8_t* merged = top;
    for (Index row = 1; row < rows.size(); ++row, merged = line.marks()) {
      unite(merged, top + row * x.inputs, line.edit(), x.inputs);
    }
    if (!any_marked(merged, {0, x.inputs})) return;
    for (Index tile = 0; tile < across; ++tile)
      marks[first + tile] |= any_marked(merged, x.reads(tile)) ? 1 : 0;
  });
}

void mark_outputs(const Tiling& tiling, const Mask& tiles, Mask& pixels) {
  pixels.fill(tiles.all());
  if (tiles.all() || tiles.none()) return;
  const Index across = tiling.x.count();
  const Index width = tiling.x.outputs;
  for_each_tile_row(tiling, [&](Index image, Index y, Index first) {
    for_each_wanted_run(tiles.marks() + first, {0, across}, [&](Range run) {
      fill_rectangle(pixels.edit() + image * tiling.y.outputs * width, width, tiling.y.writes(y),
                     tiling.x.writes(run), 1);
    });
  });
}

void mark_private_inputs(const Tiling& tiling, const Mask& tiles, Mask& pixels) {
  pixels.fill(true);
  if (tiles.all()) return;
  const Index across = tiling.x.count();
  const Index width = tiling.x.inputs;
  for_each_tile_row(tiling, [&](Index image, Index y, Index first) {
    const auto exclude = [&](Range others) {
      if (others.size() == 0) return;
      fill_rectangle(pixels.edit() + image * tiling.y.inputs * width, width, tiling.y.reads(y),
                     tiling.x.reads(others), 0);
    };
    Index next = 0;
    for_each_wanted_run(tiles.marks() + first, {0, across}, [&](Range run) {
      exclude({next, run.begin});
      next = run.end;
    });
    exclude({next, across});
  });
}

}  // namespace tilefold
