// Unique, Compress and NonZero, whose shapes depend on their data.
#include <algorithm>
#include <utility>

#include "core/memory_account.hpp"
#include "ops/engines/copy_elements.hpp"
#include "ops/engines/ordering.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// For each position along an axis, the rank of its slice among the distinct ones. A stable sort by each
/// element in turn, from the last, puts them in order.
std::vector<std::int64_t> rank_slices(const Tensor& tensor, const Lines& lines) {
  // An empty tensor may have a long axis.
  require_room(lines.size, 2 * sizeof(Ranked) + 4 * sizeof(Key));
  const auto size = static_cast<std::size_t>(lines.size);
  std::vector<std::int64_t> ranks(size);
  std::vector<Key> keys(size);
  std::vector<Ranked> order(2 * size);
  for (std::size_t i = 0; i < size; ++i) order[i].position = static_cast<Index>(i);
  const std::span sorted(order.data(), size);
  const auto at = [](const Ranked& item) { return static_cast<std::size_t>(item.position); };
  for (Index line = size > 0 ? lines.count() : 0; line-- > 0;) {
    read_keys(tensor.type(), element_at(tensor.bytes().data(), lines.start(line), size_of(tensor.type())),
              lines.inner, keys);
    for (Ranked& item : sorted) item.key = keys[at(item)];
    sort_ranked(order.data(), lines.size, order.data() + size);
    // Neighbours differ if they do in this element, or did in the later ones.
    Ranked previous = sorted[0];
    std::int64_t previous_rank = ranks[at(previous)];
    for (std::int64_t rank = 0; const Ranked& item : sorted) {
      rank += item.key != previous.key || ranks[at(item)] != previous_rank ? 1 : 0;
      previous = item;
      previous_rank = std::exchange(ranks[at(item)], rank);
    }
  }
  return ranks;
}

/// The kernel whose output is these slices of input 0, along an axis or among all its elements.
Kernel take_slices(OpContext& op, std::optional<std::size_t> axis, std::vector<Index> chosen) {
  const Value& input = op.input(0);
  Shape shape = axis ? input.shape : Shape{input.count()};
  const Lines lines(shape, axis.value_or(0));
  shape[axis.value_or(0)] = std::ssize(chosen);
  op.set_output(input.type, shape);
  if (op.shapes_only() || !op.has_output(0)) return {};
  for (Index& position : chosen) position *= lines.inner;
  return [lines, offsets = std::move(chosen), width = size_of(input.type)](const RunContext& run) {
    const Index count = std::ssize(offsets);
    for (Index outer = 0; outer < lines.outer; ++outer) {
      gather_slices(width, lines.inner, element_at(run.inputs[0], outer * lines.size * lines.inner, width),
                    offsets.data(), count, element_at(run.outputs[0], outer * count * lines.inner, width));
    }
  };
}

std::optional<std::size_t> optional_axis(OpContext& op) {
  if (!op.has_attribute("axis")) return {};
  return resolve_axis(op.integer("axis"), op.input(0).rank());
}

std::vector<Index> nonzero_positions(const Tensor& tensor) {
  constexpr Index stretch = 1024;
  const std::size_t width = size_of(tensor.type());
  std::vector<Index> positions;
  for_each_block({0, checked_product(tensor.shape())}, stretch, [&](Range block) {
    std::byte flags[stretch];
    convert(tensor.type(), element_at(tensor.bytes().data(), block.begin, width), 1, DataType::boolean, flags,
            1, block.size());
    // Each position is written and only some are kept, as a branch would be unpredictable.
    Index found[stretch];
    Index count = 0;
    for (Index i = 0; i < block.size(); ++i) {
      found[count] = block.begin + i;
      count += flags[i] != std::byte{} ? 1 : 0;
    }
    positions.insert(positions.end(), found, found + count);
  });
  return positions;
}

void set_list(OpContext& op, std::size_t index, std::vector<std::int64_t> values) {
  const Index count = std::ssize(values);
  op.set_constant(Tensor::own({count}, std::move(values)), index);
}

}  // namespace

Kernel unique(OpContext& op) {
  const Value& input = op.input(0);
  const std::optional<std::size_t> axis = optional_axis(op);
  const bool sorted = op.flag("sorted", true);
  const Lines lines = axis ? Lines(input.shape, *axis) : Lines({input.count()}, 0);
  std::vector<std::int64_t> inverse = rank_slices(op.constant(0), lines);
  const auto groups = static_cast<std::size_t>(inverse.empty() ? 0 : std::ranges::max(inverse) + 1);

  // Unsorted, groups are numbered as they are met.
  std::vector<std::int64_t> numbers(groups, -1);
  std::vector<Index> firsts(groups);
  std::vector<std::int64_t> counts(groups);
  std::int64_t met = 0;
  for (Index position = 0; std::int64_t& group : inverse) {
    std::int64_t& number = numbers[static_cast<std::size_t>(group)];
    if (number < 0) {
      number = sorted ? group : met++;
      firsts[static_cast<std::size_t>(number)] = position;
    }
    group = number;
    ++counts[static_cast<std::size_t>(number)];
    ++position;
  }
  set_list(op, 1, {firsts.begin(), firsts.end()});
  set_list(op, 2, std::move(inverse));
  set_list(op, 3, std::move(counts));
  return take_slices(op, axis, std::move(firsts));
}

Kernel compress(OpContext& op) {
  const std::optional<std::size_t> axis = optional_axis(op);
  require_rank(op.input(1), 1, 1);
  std::vector<Index> chosen = nonzero_positions(op.constant(1));
  if (!chosen.empty()) checked_index(chosen.back(), axis ? op.input(0).shape[*axis] : op.input(0).count());
  return take_slices(op, axis, std::move(chosen));
}

Kernel non_zero(OpContext& op) {
  const Shape& shape = op.input(0).shape;
  std::vector<Index> positions = nonzero_positions(op.constant(0));
  const std::size_t count = positions.size();
  require_room(std::ssize(positions), (shape.size() + 1) * sizeof(std::int64_t));
  std::vector<std::int64_t> coordinates(shape.size() * count);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    // Positions rise, so one division serves all those in a row.
    Index row = 0;
    for (std::size_t i = 0; i < count; ++i) {
      if (positions[i] >= (row + 1) * shape[axis]) row = positions[i] / shape[axis];
      coordinates[axis * count + i] = positions[i] - row * shape[axis];
      positions[i] = row;
    }
  }
  op.set_constant(Tensor::own({std::ssize(shape), std::ssize(positions)}, std::move(coordinates)));
  return {};
}

}  // namespace tilefold::ops
