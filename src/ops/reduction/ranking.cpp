// Operators that order elements.
#include "ops/reduction/ranking.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>
#include <cstring>
#include <numeric>

#include "core/memory_account.hpp"
#include "ops/engines/strided_loops.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

constexpr Key sign_bit = Key{1} << 63;
constexpr Key last_key = ~Key{0};

/// Both zeros are equal, and NaN is above all else.
Key key_of(double value) {
  const auto bits = std::bit_cast<Key>(value + 0.0);
  if (std::isnan(value)) return last_key;
  return (bits & sign_bit) != 0 ? ~bits : bits | sign_bit;
}

Kernel arg_extreme(OpContext& op, bool smallest) {
  const Value& input = op.input(0);
  const std::size_t axis = resolve_axis(op.integer("axis", 0), input.rank());
  const bool keep_axis = op.flag("keepdims", true);
  const bool prefer_last = op.flag("select_last_index");
  require(input.shape[axis] > 0, "axis ", axis, " is empty");
  View others = op.input_view(0);
  others.shape[axis] = 1;
  AxisOrder remaining = planar_order(input.rank());
  if (!keep_axis) std::erase(remaining, axis);
  others = permuted(others, remaining);
  op.set_output(DataType::int64, others.shape);
  if (op.shapes_only()) return {};

  const KeyReader reader(op, input.shape[axis], input.strides[axis]);
  Loops loops(others.shape, {op.output().strides, others.strides});
  loops.cut(64, 1);
  return [=, has_nan = is_floating(input.type)](const RunContext& run) {
    loops.for_each(run.workers, reader.cycles(), [&](const LoopBox& row, int worker) {
      std::int64_t* y = run.output<std::int64_t>() + loops.offset(0, row);
      for (Index i = 0, first = loops.offset(1, row); i < row.columns; ++i) {
        const std::span keys = reader.read(run, first + i * loops.steps(1).column, worker);
        if (smallest) {  // NaN wins either way
          for (Key& key : keys) key = has_nan && key == last_key ? key : ~key;
        }
        y[i * loops.steps(0).column] = position_of_largest(keys, prefer_last);
      }
    });
  };
}

/// Puts the first `count` positions in order. Ties go to the lower position.
void rank(std::span<Index> order, Index count, FunctionRef<std::strong_ordering(Index, Index)> compare) {
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](Index a, Index b) {
    const std::strong_ordering result = compare(a, b);
    return std::is_eq(result) ? a < b : std::is_lt(result);
  });
}

/// Positions along an axis, grouped by equal slices. The groups are sorted, as are the positions in each.
std::vector<std::vector<Index>> equal_slices(const Tensor& tensor, const Lines& lines) {
  // An empty tensor may have a long axis.
  require_room(lines.count() * lines.size, sizeof(Key));
  require_room(lines.size, sizeof(std::vector<Index>) + 2 * sizeof(Index));
  const auto length = static_cast<std::size_t>(lines.count());
  std::vector<Key> keys(length * static_cast<std::size_t>(lines.size));
  const auto slice = [&](Index i) {
    return std::span(keys).subspan(static_cast<std::size_t>(i) * length, length);
  };
  for (Index i = 0; i < lines.size && length > 0; ++i) {
    for (Index line = 0; line < lines.count(); ++line) {
      const Index offset = lines.start(line) + i * lines.inner;
      read_keys(tensor.type(), element_at(tensor.bytes().data(), offset, size_of(tensor.type())), 1,
                slice(i).subspan(static_cast<std::size_t>(line), 1));
    }
  }
  const auto compare = [&](Index a, Index b) {
    const auto [x, y] = std::ranges::mismatch(slice(a), slice(b));
    return x == slice(a).end() ? std::strong_ordering::equal : *x <=> *y;
  };
  std::vector<Index> order(static_cast<std::size_t>(lines.size));
  rank(order, lines.size, compare);
  std::vector<std::vector<Index>> groups;
  for (const Index position : order) {
    if (groups.empty() || std::is_neq(compare(groups.back()[0], position))) groups.emplace_back();
    groups.back().push_back(position);
  }
  return groups;
}

/// The kernel whose output is these slices of input 0, along an axis or among all its elements.
Kernel take_slices(OpContext& op, std::optional<std::size_t> axis, std::vector<Index> chosen) {
  const Value& input = op.input(0);
  Shape shape = axis ? input.shape : Shape{input.count()};
  const Lines lines(shape, axis.value_or(0));
  shape[axis.value_or(0)] = std::ssize(chosen);
  op.set_output(input.type, shape);
  if (op.shapes_only() || !op.has_output(0)) return {};
  return [lines, chosen = std::move(chosen),
          bytes = static_cast<std::size_t>(lines.inner) * size_of(input.type)](const RunContext& run) {
    std::byte* next = run.outputs[0];
    for (Index outer = 0; outer < lines.outer; ++outer) {
      for (const Index position : chosen) {
        next = std::copy_n(element_at(run.inputs[0], outer * lines.size + position, bytes), bytes, next);
      }
    }
  };
}

std::optional<std::size_t> optional_axis(OpContext& op) {
  if (!op.has_attribute("axis")) return {};
  return resolve_axis(op.integer("axis"), op.input(0).rank());
}

std::vector<Index> nonzero_positions(const Tensor& tensor) {
  std::vector<Index> positions;
  for (Index i = 0; const double value : elements_of<double>(tensor)) {
    if (value != 0) positions.push_back(i);
    ++i;
  }
  return positions;
}

void set_list(OpContext& op, std::size_t index, std::vector<std::int64_t> values) {
  const Index count = std::ssize(values);
  op.set_constant(Tensor::own({count}, std::move(values)), index);
}

}  // namespace

void read_keys(DataType type, const std::byte* first, Index stride, std::span<Key> keys) {
  if (type == DataType::float32) {
    const auto* x = reinterpret_cast<const float*>(first);
    for (Index i = 0; Key & key : keys) key = key_of(x[i++ * stride]);
  } else if (is_floating(type)) {
    for (Index i = 0; Key & key : keys) {
      double value = 0;
      widen<double>(type, element_at(first, i++ * stride, size_of(type)), 1, {&value, 1});
      key = key_of(value);
    }
  } else {
    widen(type, first, stride, keys);
    for (Key& key : keys) key ^= type == DataType::uint64 ? 0 : sign_bit;
  }
}

Kernel arg_max(OpContext& op) { return arg_extreme(op, false); }
Kernel arg_min(OpContext& op) { return arg_extreme(op, true); }

Kernel top_k(OpContext& op) {
  const Value& input = op.input(0);
  const std::size_t axis = resolve_axis(op.integer("axis", -1), input.rank());
  const bool largest = op.flag("largest", true);
  op.ignore("sorted");  // they always are
  const Index count = op.opset() < 10 ? op.integer("k") : constant_integer(op, 1);
  const Lines lines(input.shape, axis);
  require(count >= 0 && count <= lines.size, "cannot take the top ", count, " of ", lines.size);
  Shape shape = input.shape;
  shape[axis] = count;
  op.set_output(input.type, shape);
  op.set_output(DataType::int64, shape, 1);
  if (op.shapes_only()) return {};

  const KeyReader reader(op, lines.size, lines.inner);
  const Scratch<Index> orders(op, lines.size);
  return [=, width = size_of(input.type), has_values = op.has_output(0),
          has_indices = op.has_output(1)](const RunContext& run) {
    run.workers.parallel_for(lines.count(), 4 * reader.cycles(), [&](Range share, int worker) {
      Index* order = orders.data(run, worker);
      for (Index line = share.begin; line < share.end; ++line) {
        const Key* keys = reader.read(run, lines.start(line), worker).data();
        rank({order, static_cast<std::size_t>(lines.size)}, count,
             [&](Index a, Index b) { return largest ? keys[b] <=> keys[a] : keys[a] <=> keys[b]; });
        for (Index i = 0, to = lines.start(line, count); i < count; ++i, to += lines.inner) {
          const std::byte* from =
              element_at(run.inputs[0], lines.start(line) + order[i] * lines.inner, width);
          if (has_values) std::memcpy(element_at(run.outputs[0], to, width), from, width);
          if (has_indices) run.output<std::int64_t>(1)[to] = order[i];
        }
      }
    });
  };
}

Kernel unique(OpContext& op) {
  const Value& input = op.input(0);
  const std::optional<std::size_t> axis = optional_axis(op);
  const bool sorted = op.flag("sorted", true);
  const Lines lines = axis ? Lines(input.shape, *axis) : Lines({input.count()}, 0);
  const std::vector<std::vector<Index>> groups = equal_slices(op.constant(0), lines);
  const auto group = [&](Index i) -> const auto& { return groups[static_cast<std::size_t>(i)]; };
  std::vector<Index> order(groups.size());
  rank(order, std::ssize(order),
       [&](Index a, Index b) { return sorted ? a <=> b : group(a)[0] <=> group(b)[0]; });

  std::vector<Index> firsts;
  std::vector<std::int64_t> inverse(static_cast<std::size_t>(lines.size));
  std::vector<std::int64_t> counts;
  for (const Index i : order) {
    for (const Index position : group(i)) inverse[static_cast<std::size_t>(position)] = std::ssize(firsts);
    firsts.push_back(group(i)[0]);
    counts.push_back(std::ssize(group(i)));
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
  require_room(std::ssize(positions), (shape.size() + 1) * sizeof(std::int64_t));
  std::vector<std::int64_t> coordinates(shape.size() * positions.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    for (std::size_t i = 0; i < positions.size(); ++i) {
      coordinates[axis * positions.size() + i] = positions[i] % shape[axis];
      positions[i] /= shape[axis];
    }
  }
  op.set_constant(Tensor::own({std::ssize(shape), std::ssize(positions)}, std::move(coordinates)));
  return {};
}

}  // namespace tilefold::ops
