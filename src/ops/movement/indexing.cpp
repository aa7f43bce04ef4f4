// Gathers and scatters. Each turns its indices into checked offsets, and then moves slices.
#include <algorithm>
#include <cstring>
#include <utility>

#include "ops/engines/combine.hpp"
#include "ops/engines/copy_elements.hpp"
#include "ops/engines/staging.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// The slices of input 0 that input 1 picks.
struct Slices {
  Shape shape;  ///< of all together
  Index count;
  Index length;
  /// Writes the offset of each slice's first element.
  SharedFunction<void(const std::int64_t* indices, Index* offsets)> locate;
};

/// As `checked_index`, without a call for the usual index.
Index position_of(std::int64_t index, Index size) {
  if (wrapping(index) < static_cast<std::uint64_t>(size)) [[likely]]
    return static_cast<Index>(index);
  return checked_index(index, size);
}

/// Indices that each replace one coordinate of their own position.
struct ElementIndices {
  Loops loops;  ///< over the indices, and over the data with that coordinate at 0
  Index size;   ///< of the data along that axis
  Index stride;

  /// Calls `visit(position of the index, offset in the data)`.
  void for_each_in(const LoopBox& box, const std::int64_t* indices, const auto visit) const {
    const Index step = loops.steps(1).column;
    for (Index row = 0; row < box.planes * box.rows; ++row) {
      const Index first = loops.offset(0, box, row / box.rows, row % box.rows);
      Index base = loops.offset(1, box, row / box.rows, row % box.rows);
      // The copies stay in registers, whatever `visit` stores.
      for (Index i = first, end = first + box.columns, limit = size, jump = stride; i < end;
           ++i, base += step)
        visit(i, base + position_of(indices[i], limit) * jump);
    }
  }
};

ElementIndices read_element_indices(OpContext& op) {
  const Value& data = op.input(0);
  const Shape& shape = index_input(op, 1).shape;
  const std::size_t axis = resolve_axis(op.integer("axis", 0), data.rank());
  for (std::size_t other = 0; other < data.rank(); ++other) {
    require(shape.size() == data.rank() && (other == axis || shape[other] <= data.shape[other]),
            "indices of ", shape, " do not fit data of ", data.shape);
  }
  Strides strides = planar_view(data.shape).strides;
  const Index stride = std::exchange(strides[axis], 0);
  return {Loops(shape, {planar_view(shape).strides, strides}), data.shape[axis], stride};
}

Slices along_axis(OpContext& op) {
  const ElementIndices elements = read_element_indices(op);
  return {op.input(1).shape, op.input(1).count(), 1, [=](const std::int64_t* indices, Index* offsets) {
            elements.loops.for_each_row([&](const LoopBox& row) {
              elements.for_each_in(row, indices, [=](Index i, Index offset) { offsets[i] = offset; });
            });
          }};
}

/// Adds what one coordinate of each slice contributes to its offset. The coordinates are `step` apart.
void add_offsets(const std::int64_t* coordinates, Index step, Index size, Index stride, Index* offsets,
                 Index count) {
  for (Index i = 0; i < count; ++i) offsets[i] += position_of(coordinates[i * step], size) * stride;
}

Slices by_coordinates(OpContext& op, Index batch_axes) {
  const Shape& data = op.input(0).shape;
  Shape shape = index_input(op, 1).shape;
  require(batch_axes >= 0 && batch_axes < std::ssize(shape) &&
              batch_axes + shape.back() <= std::ssize(data) &&
              std::equal(shape.begin(), shape.begin() + batch_axes, data.begin()),
          "indices of ", shape, " do not fit data of ", data, " with ", batch_axes, " batch axes");
  const auto first = static_cast<std::size_t>(batch_axes);
  const auto last = first + static_cast<std::size_t>(shape.back());
  shape.pop_back();
  const Index count = checked_product(shape);
  const Index per_batch = count_between(shape, first, shape.size());
  const Index length = count_between(data, last, data.size());
  shape.insert(shape.end(), data.begin() + static_cast<Index>(last), data.end());
  const Index batch_stride = count_between(data, first, data.size());
  const Strides strides = planar_view(data).strides;
  return {shape, count, length, [=](const std::int64_t* indices, Index* offsets) {
            for (Index batch = 0; batch * per_batch < count; ++batch)
              std::fill_n(offsets + batch * per_batch, per_batch, batch * batch_stride);
            for (std::size_t axis = first; axis < last; ++axis) {
              add_offsets(indices + (axis - first), static_cast<Index>(last - first), data[axis],
                          strides[axis], offsets, count);
            }
          }};
}

using Offsets = SharedFunction<const Index*(const RunContext&)>;

Offsets offsets_of(OpContext& op, const Slices& slices) {
  const Source<std::int64_t> indices(op, 1);
  const Scratch<Index> offsets(op, slices.count);
  return [=, locate = slices.locate](const RunContext& run) {
    locate(indices.read(run), offsets.data(run));
    return offsets.data(run);
  };
}

/// A constant size spares the commonest case a call.
void copy_slice(std::byte* to, const std::byte* from, std::size_t bytes) {
  bytes == sizeof(float) ? std::memcpy(to, from, sizeof(float)) : std::memcpy(to, from, bytes);
}

Kernel gather_rows(OpContext& op, std::size_t axis) {
  const Value& data = op.input(0);
  const Index size = data.shape[axis];
  const Index count = op.input(1).count();
  const Index rows = count_between(data.shape, 0, axis) * count;
  const Index length = count_between(data.shape, axis + 1, data.rank());
  const std::size_t width = size_of(data.type);
  const double cycles = 2 + static_cast<double>(length) * static_cast<double>(width) / 8;
  return
      [=, source = Source<std::int64_t>(op, 1), scratch = Scratch<Index>(op, count)](const RunContext& run) {
        const std::int64_t* indices = source.read(run);
        Index* offsets = scratch.data(run);
        for (Index i = 0; i < count; ++i) offsets[i] = position_of(indices[i], size) * length;
        run.workers.parallel_for(rows, cycles, [&](Range share, int) {
          for (Index row = share.begin; row < share.end;) {
            const Index taken = std::min(count - row % count, share.end - row);
            gather_slices(width, length, element_at(run.inputs[0], row / count * size * length, width),
                          offsets + row % count, taken, element_at(run.outputs[0], row * length, width));
            row += taken;
          }
        });
      };
}

Kernel overwrite(OpContext& op, const Slices& slices) {
  const std::size_t width = size_of(op.input(0).type);
  const std::size_t bytes = static_cast<std::size_t>(slices.length) * width;
  return [=, find = offsets_of(op, slices), count = slices.count,
          total = op.output().byte_size()](const RunContext& run) {
    const Index* offsets = find(run);
    std::memcpy(run.outputs[0], run.inputs[0], total);
    for (Index i = 0; i < count; ++i) {
      copy_slice(element_at(run.outputs[0], offsets[i], width), element_at(run.inputs[2], i, bytes), bytes);
    }
  };
}

template <class T, class Update>
using Merge = void (*)(T* totals, const Update* updates, Index count);

template <class T, auto combine, class Update = T>
void merge(T* totals, const Update* updates, Index count) {
  for (Index i = 0; i < count; ++i) totals[i] = combine(totals[i], static_cast<T>(updates[i]));
}

template <class T>
Merge<T, T> merge_for(std::string_view reduction) {
  if (reduction == "add") return merge<T, wrapping_sum>;
  if (reduction == "mul") return merge<T, wrapping_product>;
  return reduction == "max" ? merge<T, larger> : merge<T, smaller>;
}

/// On one thread, as slices may repeat and the order of sums matters.
template <class T, class Update>
Kernel accumulate(OpContext& op, const Slices& slices, Merge<T, Update> combine) {
  const Source<Update> updates(op, 2);
  const Sink<T> output(op);
  return [=, find = offsets_of(op, slices), count = slices.count, length = slices.length,
          type = op.output().type,
          total = static_cast<std::size_t>(op.output().count())](const RunContext& run) {
    const Index* offsets = find(run);
    const Update* from = updates.read(run);
    T* to = output.data(run);
    widen<T>(type, run.inputs[0], 1, {to, total});
    for (Index i = 0; i < count; ++i) combine(to + offsets[i], from + i * length, length);
    output.commit(run);
  };
}

/// Every slice may land on one place, and a long sum in float32 would lose digits.
constexpr Index longest_float_sum = 64;

/// Adds in doubles, unless the slices are so long that it pays to check whether floats will do.
Kernel add_many_floats(OpContext& op, const Slices& slices) {
  Kernel in_doubles = accumulate<double, float>(op, slices, merge<double, wrapping_sum, float>);
  if (slices.length < 16) return in_doubles;
  const Index places = op.output().count() / slices.length;
  return [=, in_floats = accumulate<float, float>(op, slices, merge<float, wrapping_sum>),
          find = offsets_of(op, slices), scratch = Scratch<Index>(op, places), count = slices.count,
          length = slices.length](const RunContext& run) {
    const Index* offsets = find(run);
    Index* terms = scratch.data(run);
    std::fill_n(terms, places, 0);
    Index most_terms = 0;
    for (Index i = 0; i < count; ++i) most_terms = std::max(most_terms, ++terms[offsets[i] / length]);
    most_terms > longest_float_sum ? in_doubles(run) : in_floats(run);
  };
}

/// The mean of a known number of terms. Integers round down, and are divided first so that no sum overflows.
template <class Wide>
struct Mean {
  Wide terms;
  Wide total;
  Wide remainders;

  void add(Wide x) {
    if constexpr (std::is_floating_point_v<Wide>) {
      total += x;
    } else {
      const Wide borrow = std::less()(x % terms, Wide{}) ? 1 : 0;
      total = wrapping_sum(total, x / terms - borrow);
      remainders += x % terms + borrow * terms;
    }
  }

  [[nodiscard]] Wide result() const {
    return std::is_floating_point_v<Wide> ? total / terms : wrapping_sum(total, remainders / terms);
  }
};

/// The original element counts as one term.
template <class Wide>
Kernel average(OpContext& op, const Slices& slices) {
  const Index total = op.output().count();
  const Source<Wide> updates(op, 2);
  const Sink<Wide> output(op);
  const Scratch<Mean<Wide>> scratch(op, total);
  return [=, find = offsets_of(op, slices), count = slices.count, length = slices.length,
          type = op.output().type](const RunContext& run) {
    const Index* offsets = find(run);
    const Wide* from = updates.read(run);
    Wide* to = output.data(run);
    Mean<Wide>* means = scratch.data(run);
    const auto mean_for = [&](Index update) { return means + offsets[update / length] + update % length; };
    widen<Wide>(type, run.inputs[0], 1, {to, static_cast<std::size_t>(total)});
    std::fill_n(means, total, Mean<Wide>{1, 0, 0});
    for (Index i = 0; i < count * length; ++i) ++mean_for(i)->terms;
    for (Index i = 0; i < count * length; ++i) mean_for(i)->add(from[i]);
    for (Index i = 0; i < total; ++i) {
      if (means[i].terms == 1) continue;
      means[i].add(to[i]);
      to[i] = means[i].result();
    }
    output.commit(run);
  };
}

Kernel scatter_slices(OpContext& op, const Slices& slices) {
  const Value& data = op.input(0);
  const std::string_view reduction = op.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  require(reduction != "mean" || (op.opset() >= 29 && data.type != DataType::boolean),
          "the reduction 'mean' needs opset 29, and numbers");
  require(op.input(2).type == data.type, "its inputs mix ", data.type, " and ", op.input(2).type);
  require_shape(op.input(2), slices.shape);
  require(data.count() > 0 || op.input(2).count() == 0, "every index is out of range for data of ",
          data.shape);
  op.set_output(data.type, data.shape);
  if (op.shapes_only()) return {};
  if (reduction == "none") return overwrite(op, slices);
  if (reduction == "mean")
    return with_wide_type(data.type, [&]<class Wide>(Wide) { return average<Wide>(op, slices); });
  if (reduction == "add" && data.type == DataType::float32 && slices.count > longest_float_sum)
    return add_many_floats(op, slices);
  return with_working_type(data.type,
                           [&]<class T>(T) { return accumulate<T, T>(op, slices, merge_for<T>(reduction)); });
}

}  // namespace

Kernel gather(OpContext& op) {
  const Value& data = op.input(0);
  const Value& indices = op.input(1);
  require(indices.type == DataType::int64 || indices.type == DataType::int32,
          "the indices must be int64 or int32, not ", indices.type);
  const std::size_t axis = resolve_axis(op.integer("axis", 0), data.rank());
  Shape shape = data.shape;
  shape.insert(shape.erase(shape.begin() + static_cast<Index>(axis)), indices.shape.begin(),
               indices.shape.end());
  op.set_output(data.type, shape);

  if (indices.constant && indices.count() == 1) {
    View view = op.input_view(0);
    view.offset = checked_index(op.constant_integers(1)[0], data.shape[axis]) * view.strides[axis];
    view.shape[axis] = 1;
    return copy_views(op, {view});
  }
  return op.shapes_only() ? Kernel() : gather_rows(op, axis);
}

Kernel gather_elements(OpContext& op) {
  ElementIndices elements = read_element_indices(op);
  op.set_output(op.input(0).type, op.input(1).shape);
  if (op.shapes_only()) return {};
  constexpr Index box_size = 4096;
  elements.loops.cut(box_size, box_size);
  return [elements, source = Source<std::int64_t>(op, 1),
          width = size_of(op.input(0).type)](const RunContext& run) {
    const std::int64_t* indices = source.read(run);
    elements.loops.for_each(run.workers, 2, [&](const LoopBox& box, int) {
      const auto copy = [&](auto bytes) {
        elements.for_each_in(box, indices,
                             [bytes, from = run.inputs[0], to = run.outputs[0]](Index i, Index offset) {
                               std::memcpy(element_at(to, i, bytes), element_at(from, offset, bytes), bytes);
                             });
      };
      // A constant size spares the commonest case a call.
      width == sizeof(float) ? copy(std::integral_constant<std::size_t, sizeof(float)>()) : copy(width);
    });
  };
}

Kernel gather_nd(OpContext& op) {
  const Slices slices = by_coordinates(op, op.integer("batch_dims", 0));
  op.set_output(op.input(0).type, slices.shape);
  if (op.shapes_only()) return {};
  return [find = offsets_of(op, slices), count = slices.count, length = slices.length,
          width = size_of(op.input(0).type)](const RunContext& run) {
    const Index* offsets = find(run);
    const double cycles = 2 + static_cast<double>(length) * static_cast<double>(width) / 8;
    run.workers.parallel_for(count, cycles, [&](Range share, int) {
      gather_slices(width, length, run.inputs[0], offsets + share.begin, share.size(),
                    element_at(run.outputs[0], share.begin * length, width));
    });
  };
}

Kernel scatter_elements(OpContext& op) { return scatter_slices(op, along_axis(op)); }
Kernel scatter_nd(OpContext& op) { return scatter_slices(op, by_coordinates(op, 0)); }

}  // namespace tilefold::ops
