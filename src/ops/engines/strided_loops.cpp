#include "ops/engines/strided_loops.hpp"

#include <algorithm>

#include "conv/convolution.hpp"

namespace tilefold {

Loops::Loops(const Shape& shape, const std::vector<Strides>& operands) {
  for (const std::size_t axis : order_of({shape, operands[0]})) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis], 1, {}};
    bool joins_outer = !loops_.empty();
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
      loop.strides.push_back(operands[operand][axis]);
      joins_outer = joins_outer && loops_.back().strides[operand] == loop.size * loop.strides.back();
    }
    if (joins_outer) {
      loop.size *= loops_.back().size;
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

std::size_t Loops::depth() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(loops_, [](const Loop& loop) { return loop.size != 1; }));
}

Index Loops::offset(std::size_t operand, const LoopBox& box, Index plane, Index row) const {
  Index sum = plane * inner(2).strides[operand] + row * inner(1).strides[operand];
  for (std::size_t level = 0; level < loops_.size(); ++level) {
    sum += box.start[level] * loops_[level].strides[operand];
  }
  return sum;
}

Index Loops::box_count() const {
  Index count = 1;
  for (const Loop& loop : loops_) count *= ceil_div(loop.size, loop.block);
  return count;
}

LoopBox Loops::box_at(Index index) const {
  LoopBox box{};
  for (std::size_t level = loops_.size(); level-- > 0 && index > 0;) {
    const Index blocks = ceil_div(loops_[level].size, loops_[level].block);
    box.start[level] = index % blocks * loops_[level].block;
    index /= blocks;
  }
  const auto extent = [&](std::size_t level) {
    return std::min(inner(level).block, inner(level).size - box.start[loops_.size() - 1 - level]);
  };
  box.planes = extent(2);
  box.rows = extent(1);
  box.columns = extent(0);
  return box;
}

void Loops::for_each_wanted_part(const LoopBox& box, WantedPixels wanted,
                                 FunctionRef<void(const LoopBox&)> visit) const {
  const bool row_per_pixel = depth() == 2 && inner(1).size > 1 && steps(0).row == wanted.stride;
  const bool one_long_row = depth() == 1 && steps(0).column == 1;
  if (!row_per_pixel && !one_long_row) return visit(box);

  LoopBox part = box;
  Index& start = part.start[loops_.size() - (row_per_pixel ? 2 : 1)];
  Index& size = row_per_pixel ? part.rows : part.columns;
  const Index unit = row_per_pixel ? 1 : wanted.stride;
  const Range whole{start, start + size};
  for_each_wanted_run(wanted.marks, {whole.begin / unit, ceil_div(whole.end, unit)}, [&](Range pixels) {
    start = std::max(whole.begin, pixels.begin * unit);
    size = std::min(whole.end, pixels.end * unit) - start;
    visit(part);
  });
}

void Loops::for_each(const Workers& workers, double cycles_per_element,
                     FunctionRef<void(const LoopBox&, int)> visit, WantedPixels wanted) const {
  const auto elements = static_cast<double>(inner(0).block * inner(1).block * inner(2).block);
  workers.parallel_for(box_count(), cycles_per_element * elements, [&](Range share, int worker) {
    for (Index index = share.begin; index < share.end; ++index) {
      if (wanted.marks == nullptr) {
        visit(box_at(index), worker);
      } else {
        for_each_wanted_part(box_at(index), wanted, [&](const LoopBox& part) { visit(part, worker); });
      }
    }
  });
}

void Loops::for_each_row(FunctionRef<void(const LoopBox&)> visit) const {
  const Index count = box_count();
  for (Index index = 0; index < count; ++index) {
    const LoopBox box = box_at(index);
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
