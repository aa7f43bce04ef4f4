#include "reuse/mask.hpp"

#include <cstring>

#include "conv/region.hpp"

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

/// Rounds `count` up to whole blocks, which spares short rows a scalar tail.
void unite(const std::uint8_t* a, const std::uint8_t* b, std::uint8_t* to, Index count) {
  for (Index i = 0; i < count; i += 2 * word) {
    const Word both[] = {load_word(a + i) | load_word(b + i),
                         load_word(a + i + word) | load_word(b + i + word)};
    std::memcpy(to + i, both, sizeof both);
  }
}

void fill_rectangle(std::uint8_t* image, Index width, Range rows, Range columns, std::uint8_t mark = 1) {
  for (Index y = rows.begin; y < rows.end; ++y)
    std::fill_n(image + y * width + columns.begin, columns.size(), mark);
}

}  // namespace

Index Mask::count() const {
  if (state_ != State::mixed) return all() ? size_ : 0;
  // The product's top byte is the sum of all eight, which must not pass 255.
  const auto sum_bytes = [](Word bytes) { return static_cast<Index>(bytes * 0x0101'0101'0101'0101 >> 56); };
  constexpr Index block = 16 * word;
  Index total = 0;
  Index i = 0;
  for (; i + block <= size_; i += block) {
    Word bytes = 0;
    for (Index j = 0; j < block; j += word) bytes += load_word(marks() + i + j);
    total += sum_bytes(bytes);
  }
  for (; i < size_; i += word) total += sum_bytes(load_first(marks() + i, std::min(word, size_ - i)));
  return total;
}

Index Mask::recount() {
  const Index marked = count();
  if (marked == 0 || marked == size_) state_ = marked > 0 ? State::all : State::none;
  return marked;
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
  if (tiling.is_pixelwise()) {
    tiles.add(pixels);
    return;
  }
  const TileAxis x = tiling.x;
  std::uint8_t* marks = tiles.edit();
  for_each_tile_row(tiling, [&](Index image, Index y, Index first) {
    const Range rows = tiling.y.inputs_of(y);
    if (rows.size() == 0) return;
    const std::uint8_t* top = pixels.marks() + (image * tiling.y.inputs + rows.begin) * x.inputs;
    const std::uint8_t* merged = top;
    for (Index row = 1; row < rows.size(); ++row, merged = line.marks()) {
      unite(merged, top + row * x.inputs, line.edit(), x.inputs);
    }
    for_each_marked_run(merged, {0, x.inputs}, [&](Range run) {
      const Range readers = x.tiles_over(run);
      if (readers.size() > 0) std::fill_n(marks + first + readers.begin, readers.size(), 1);
    });
  });
}

void mark_outputs(const Tiling& tiling, const Mask& tiles, Mask& pixels) {
  pixels.fill(tiles.all());
  if (tiles.all() || tiles.none()) return;
  if (tiling.count() == tiling.output_pixels()) {
    pixels.add(tiles);
    return;
  }
  const Index across = tiling.x.count;
  const Index width = tiling.x.outputs;
  for_each_tile_row(tiling, [&](Index image, Index y, Index first) {
    for_each_marked_run(tiles.marks() + first, {0, across}, [&](Range run) {
      fill_rectangle(pixels.edit() + image * tiling.y.outputs * width, width, tiling.y.outputs_of(y),
                     tiling.x.outputs_of(run));
    });
  });
}

void mark_inputs(const Tiling& tiling, const Mask& tiles, Mask& pixels) {
  if (tiles.none() || pixels.all()) return;
  if (tiling.is_pixelwise()) return pixels.add(tiles);
  const Index width = tiling.x.inputs;
  for_each_tile_row(tiling, [&](Index image, Index y, Index first) {
    for_each_marked_run(tiles.marks() + first, {0, tiling.x.count}, [&](Range run) {
      fill_rectangle(pixels.edit() + image * tiling.y.inputs * width, width, tiling.y.inputs_of(y),
                     tiling.x.inputs_of(run));
    });
  });
}

void mark_private_inputs(const Tiling& tiling, const Mask& tiles, Mask& pixels) {
  if (tiling.y.reads_own() && tiling.x.reads_own()) {
    mark_outputs(tiling, tiles, pixels);
    return;
  }
  pixels.fill(true);
  if (tiles.all()) return;
  const Index across = tiling.x.count;
  const Index width = tiling.x.inputs;
  for_each_tile_row(tiling, [&](Index image, Index y, Index first) {
    const auto exclude = [&](Range others) {
      if (others.size() == 0) return;
      fill_rectangle(pixels.edit() + image * tiling.y.inputs * width, width, tiling.y.inputs_of(y),
                     tiling.x.inputs_of(others), 0);
    };
    Index next = 0;
    for_each_marked_run(tiles.marks() + first, {0, across}, [&](Range run) {
      exclude({next, run.begin});
      next = run.end;
    });
    exclude({next, across});
  });
}

}  // namespace tilefold
