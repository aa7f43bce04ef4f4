#include "ops/engines/strided_loops.hpp"

#include <algorithm>
#include <atomic>

namespace tilefold {

std::optional<PixelAxes> PixelAxes::of(const View& image) {
  if (image.rank() < 3) return {};
  return PixelAxes{image.rank() > 3 ? std::optional(image.rank() - 2) : std::nullopt, image.rank() - 1};
}

Footprint pixelwise_footprint(const View& image) {
  return {image.shape[0], {image.height(), image.height()}, {image.shape.back(), image.shape.back()}};
}

void parallel_for_checked(const Workers& workers, Index items, double cycles_per_item,
                          FunctionRef<void(Range, int)> task) {
  std::atomic<bool> failed = false;
  workers.parallel_for(items, cycles_per_item, [&](Range share, int worker) {
    try {
      task(share, worker);
    } catch (...) {
      failed = true;
    }
  });
  if (failed) task({0, items}, 0);
}

Loops::Loops(const Shape& shape, const std::vector<Strides>& operands, std::optional<PixelAxes> pixel_axes) {
  if (pixel_axes) pixels_ = shape[0] * (pixel_axes->y ? shape[*pixel_axes->y] : 1) * shape[pixel_axes->x];
  for (const std::size_t axis : order_of({shape, operands[0]})) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis], 1, {}};
    bool joins_outer = !loops_.empty();
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
      loop.strides.push_back(operands[operand][axis]);
      joins_outer = joins_outer && loops_.back().strides[operand] == loop.size * loop.strides.back();
    }
    if (pixel_axes) {
      loop.per_image = axis == 0 ? 1 : 0;
      loop.per_row = axis == pixel_axes->y ? 1 : 0;
      loop.per_pixel = axis == pixel_axes->x ? 1 : 0;
    }
    // A band must be one run of steps in every loop, so only the batch may come before rows in a loop.
    if (joins_outer && loop.per_image == 0 && (loop.per_row == 0 || loops_.back().per_image == 1)) {
      const Loop& outer = loops_.back();
      loop.per_image += outer.per_image * loop.size;
      loop.per_row += outer.per_row * loop.size;
      loop.per_pixel += outer.per_pixel * loop.size;
      loop.size *= outer.size;
      loops_.pop_back();
    }
    loops_.push_back(std::move(loop));
  }
  while (loops_.size() < 3) loops_.insert(loops_.begin(), {1, 1, Strides(operands.size(), 1)});
  cut(max_size, max_size);
}

bool Loops::take_rows_from(std::size_t operand) {
  const auto columns_loop = loops_.end() - 1;
  const auto found = std::find_if(loops_.begin(), columns_loop, [&](const Loop& loop) {
    return loop.size > 1 && loop.strides[operand] == 1;
  });
  if (found == columns_loop) return false;
  std::rotate(found, found + 1, columns_loop);
  cut(max_size, max_size);
  return true;
}

void Loops::avoid_short_rows() {
  constexpr Index short_row = 8;
  const auto longest = std::ranges::max_element(loops_, {}, &Loop::size);
  if (columns() >= short_row || longest->size == columns()) return;
  std::swap(*longest, loops_.back());
  cut(max_size, max_size);
}

void Loops::cut(Index most_columns, Index most_elements) {
  constexpr Index whole_vectors = 16;
  for (Loop& loop : loops_) loop.block = 1;
  auto loop = loops_.rbegin();
  loop->block = loop->size <= most_columns ? std::max<Index>(loop->size, 1)
                                           : even_block(loop->size, most_columns, whole_vectors);
  Index room = most_elements / loop->block;
  for (++loop; loop != loops_.rbegin() + 3; ++loop) {
    loop->block = even_block(loop->size, room);
    room /= loop->block;
  }
}

Index Loops::offset(std::size_t operand, const LoopBox& box, Index plane, Index row) const {
  Index sum = plane * inner(2).strides[operand] + row * inner(1).strides[operand];
  for (std::size_t level = 0; level < loops_.size(); ++level) {
    sum += box.start[level] * loops_[level].strides[operand];
  }
  return sum;
}

Index Loops::row_count() const {
  Index count = 1;
  for (std::size_t level = 1; level < loops_.size(); ++level) count *= inner(level).size;
  return count;
}

Index Loops::row_offset(std::size_t operand, Index row) const {
  Index sum = 0;
  for (std::size_t level = 1; row > 0; row /= inner(level++).size)
    sum += row % inner(level).size * inner(level).strides[operand];
  return sum;
}

Range Loops::Loop::steps_in(const Region& region) const {
  if (!region.band || per_image + per_row == 0) return {0, size};
  const Range in_image = per_row > 0 ? region.band->rows.scaled(per_row) : Range{0, per_image};
  return in_image.shifted(region.band->image * per_image);
}

Index Loops::box_count(const Region& region) const {
  Index count = 1;
  for (const Loop& loop : loops_) count *= ceil_div(loop.steps_in(region).size(), loop.block);
  return count;
}

LoopBox Loops::box_at(Index index, const Region& region) const {
  LoopBox box{};
  for (std::size_t level = loops_.size(); level-- > 0;) {
    const Range steps = loops_[level].steps_in(region);
    box.start[level] = steps.begin;
    if (index == 0) continue;
    const Index blocks = ceil_div(steps.size(), loops_[level].block);
    box.start[level] += index % blocks * loops_[level].block;
    index /= blocks;
  }
  const auto extent = [&](std::size_t level) {
    return std::min(inner(level).block,
                    inner(level).steps_in(region).end - box.start[loops_.size() - 1 - level]);
  };
  box.planes = extent(2);
  box.rows = extent(1);
  box.columns = extent(0);
  return box;
}

void Loops::for_each_marked_part(LoopBox box, const std::uint8_t* marks,
                                 FunctionRef<void(const LoopBox&)> visit) const {
  // Marks help only where one of the two innermost loops runs over all pixels.
  const std::size_t level = inner(0).per_pixel > 0 ? 0 : 1;
  const Index unit = inner(level).per_pixel;
  const auto is_apart = [&](const Loop& loop) {
    return &loop != &inner(level) && loop.per_image + loop.per_row > 0;
  };
  if (unit == 0 || inner(level).size != pixels_ * unit || std::ranges::any_of(loops_, is_apart))
    return visit(box);

  Index& start = box.start[loops_.size() - 1 - level];
  Index& size = level == 0 ? box.columns : box.rows;
  const Range whole{start, start + size};
  for_each_marked_run(marks, whole.blocks(unit), [&](Range pixels) {
    start = std::max(whole.begin, pixels.begin * unit);
    size = std::min(whole.end, pixels.end * unit) - start;
    visit(box);
  });
}

void Loops::for_each(const Workers& workers, double cycles_per_element,
                     FunctionRef<void(const LoopBox&, int)> visit, const Region& region) const {
  const auto elements = static_cast<double>(inner(0).block * inner(1).block * inner(2).block);
  parallel_for_checked(workers, box_count(region), cycles_per_element * elements,
                       [&](Range share, int worker) {
                         for (Index index = share.begin; index < share.end; ++index) {
                           if (region.marks == nullptr) {
                             visit(box_at(index, region), worker);
                           } else {
                             for_each_marked_part(box_at(index, region), region.marks,
                                                  [&](const LoopBox& part) { visit(part, worker); });
                           }
                         }
                       });
}

void Loops::for_each_row(FunctionRef<void(const LoopBox&)> visit, const Region& region) const {
  const Index count = box_count(region);
  for (Index index = 0; index < count; ++index) {
    const LoopBox box = box_at(index, region);
    LoopBox line = box;
    line.planes = line.rows = 1;
    const std::size_t planes_level = loops_.size() - 3;
    for (Index plane = 0; plane < box.planes; ++plane) {
      line.start[planes_level] = box.start[planes_level] + plane;
      for (Index row = 0; row < box.rows; ++row) {
        line.start[planes_level + 1] = box.start[planes_level + 1] + row;
        visit(line);
      }
    }
  }
}

}  // namespace tilefold
