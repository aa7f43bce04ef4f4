#include "runtime/groups/sweep.hpp"

#include <algorithm>

namespace tilefold {

void for_each_image(const Group& group, int lane, FunctionRef<void(Index, Range)> visit) {
  const Range strips = Range{lane, lane + 1}.scaled(group.images);
  const Range images = strips.blocks(group.lanes);
  for (Index image = images.begin; image < images.end; ++image)
    visit(image, strips.shifted(-image * group.lanes).clamped(group.lanes));
}

Sweep::Sweep(const Group& group, Range strips, Range pieces) : group_(group), strips_(strips) {
  for (std::size_t index = group.stages.size(); index-- > 0;) {
    const Group::Stage& stage = group.stages[index];
    const Range rows = stage.output
                           ? unread(stage.output->buffer, index + 1)
                           : Range{rows_of(stage, pieces.begin).begin, rows_of(stage, pieces.end - 1).end};
    if (rows.size() > 0)
      to_do_[index] = rows.blocks(stage.band_unit).scaled(stage.band_unit).clamped(stage.height);
  }
}

Range Sweep::rows_of(const Group::Stage& exit, Index piece) const {
  const auto strip = [&](Index number) {
    return share_of(exit.height, group_.lanes, number, exit.band_unit);
  };
  const Range all{strip(strips_.begin).begin, strip(strips_.end - 1).end};
  return share_of(all.size(), group_.pieces, piece, exit.band_rows).shifted(all.begin);
}

void Sweep::run(Index piece, Visit visit) {
  std::array<Index, most_stages> ends{};
  for (std::size_t index = 0; index < group_.stages.size(); ++index) {
    if (!group_.stages[index].output)
      ends[index] = std::min(rows_of(group_.stages[index], piece).end, to_do_[index].end);
  }
  while (true) {
    std::optional<std::size_t> next;  // the exit that lags most
    for (std::size_t index = 0; index < group_.stages.size(); ++index) {
      if (to_do_[index].begin >= ends[index]) continue;
      const auto progress = [&](std::size_t stage) {
        return static_cast<double>(to_do_[stage].begin) / static_cast<double>(group_.stages[stage].height);
      };
      if (!next || progress(index) < progress(*next)) next = index;
    }
    if (!next) return;
    advance(*next, to_do_[*next].begin + group_.stages[*next].band_rows, visit);
  }
}

void Sweep::advance(std::size_t index, Index end, Visit visit) {
  const Group::Stage& stage = group_.stages[index];
  const Range wanted{to_do_[index].begin, std::min(round_up(end, stage.band_unit), to_do_[index].end)};
  if (wanted.size() <= 0) return;
  for_each_block(wanted, even_block(wanted.size(), stage.band_rows, stage.band_unit), [&](Range rows) {
    for (const Group::Buffered& input : stage.inputs) {
      const Range read = input.rows.reads(rows);
      for (const std::size_t writer : group_.buffers[input.buffer].writers) {
        if (writer < index && read.size() > 0) advance(writer, read.end, visit);
      }
    }
    visit(index, rows, stage.output ? live_rows(stage.output->buffer, rows) : Range{});
    to_do_[index].begin = rows.end;
  });
}

Range Sweep::unread(std::size_t buffer, std::size_t first) const {
  Range rows;
  for (std::size_t index = first; index < group_.stages.size(); ++index) {
    for (const Group::Buffered& input : group_.stages[index].inputs) {
      if (input.buffer == buffer) rows = hull(rows, input.rows.reads(to_do_[index]));
    }
  }
  return rows;
}

Range Sweep::live_rows(std::size_t buffer, Range added) {
  const std::vector<std::size_t>& writers = group_.buffers[buffer].writers;
  Range needed = unread(buffer, writers.front() + 1);
  for (const std::size_t writer : writers) needed = hull(needed, to_do_[writer]);
  written_[buffer] = std::max(written_[buffer], added.end);
  return {needed.begin, written_[buffer]};
}

}  // namespace tilefold
