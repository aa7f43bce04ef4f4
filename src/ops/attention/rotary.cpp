// Rotary embedding turns pairs of features by angles that depend on the position.
#include <algorithm>
#include <array>

#include "gemm/copy.hpp"
#include "ops/attention/heads.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// (u, v) becomes (u cos - v sin, v cos + u sin). Views are [batch, heads, positions, features].
struct Rotation {
  View x;
  View y;
  Index pairs = 0;
  bool interleaved = false;  ///< whether a pair is two neighbours, or a feature of each half
  /// Inputs 1 and 2. Each repeats along an axis of stride 0.
  View cos{};
  View sin{};
  /// Where the tables' columns for the second of each pair start.
  Index second_column = 0;
  /// Input 3, if any, as [batch, positions]. It chooses among the tables' `table_rows`.
  std::optional<View> ids{};
  Index table_rows = 0;
};

class RotaryKernel {
 public:
  explicit RotaryKernel(Rotation rotation)
      : r_(std::move(rotation)),
        // With position ids, only the heads of one position share a row of the tables.
        row_axis_(r_.ids || r_.x.shape[2] == 1 ? 1 : 2),
        block_rows_(std::max<Index>(1024 / std::max<Index>(r_.pairs, 1), 1)) {}

  [[nodiscard]] std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(slots * block_rows_ * r_.pairs) * sizeof(float);
  }

  void operator()(const RunContext& run) const {
    for (Index i = 0; r_.ids && i < r_.ids->count(); ++i) {
      const std::int64_t id = id_at(run, i / r_.x.shape[2], i % r_.x.shape[2]);
      require(id >= 0 && id < r_.table_rows, "position ", id, " is out of range for ", r_.table_rows,
              " rows");
    }
    const Index rows = r_.x.shape[row_axis_];
    const Index planes = r_.x.shape[3 - row_axis_];
    const auto cycles = static_cast<double>(rows * r_.pairs);
    run.workers.parallel_for(r_.x.shape[0] * planes, cycles, [&](Range share, int worker) {
      for (Index plane = share.begin; plane < share.end; ++plane) {
        for_each_block({0, rows}, block_rows_, [&](Range block) {
          Place at{plane / planes, plane % planes, plane % planes};
          at[row_axis_] = block.begin;
          rotate(run, at, block.size(), run.workers.scratch(worker));
        });
      }
    });
  }

 private:
  using Place = std::array<Index, 3>;
  static constexpr Index slots = 4;

  [[nodiscard]] std::int64_t id_at(const RunContext& run, Index batch, Index position) const {
    return r_.ids ? run.input<std::int64_t>(3)[batch * r_.ids->strides[0] + position * r_.ids->strides[1]]
                  : position;
  }

  static Index offset(const View& view, Place at, Index column) {
    return at[0] * view.strides[0] + at[1] * view.strides[1] + at[2] * view.strides[2] +
           column * view.strides[3];
  }

  void rotate(const RunContext& run, Place at, Index rows, float* scratch) const {
    const auto slot = [&](Index i) { return Block{scratch + i * rows * r_.pairs, r_.pairs, rows, r_.pairs}; };
    const auto matrix = [&](std::size_t input, const View& view, Place place, Index column, Index step) {
      return MatrixView{run.input(input) + offset(view, place, column), view.strides[row_axis_],
                        view.strides[3] * step};
    };
    const auto adjacent = [&](MatrixView source, Index spare) {
      if (source.column_stride <= 1) return source;
      copy_block(run.kernels, source, slot(spare));
      return view_of(slot(spare));
    };
    const Index step = r_.interleaved ? 2 : 1;
    const Index starts[] = {0, r_.interleaved ? 1 : r_.pairs};
    const MatrixView parts[] = {adjacent(matrix(0, r_.x, at, starts[0], step), 0),
                                adjacent(matrix(0, r_.x, at, starts[1], step), 1)};
    const Place row{at[0], at[1], static_cast<Index>(id_at(run, at[0], at[2]))};
    const Index y_stride = r_.y.strides[row_axis_];
    for (const Index side : {0, 1}) {
      const Index column = side * r_.second_column;
      run.kernels.binary(BinaryOp::multiply, parts[side], adjacent(matrix(1, r_.cos, row, column, 1), 2),
                         slot(2));
      run.kernels.binary(BinaryOp::multiply, parts[1 - side], adjacent(matrix(2, r_.sin, row, column, 1), 3),
                         slot(3));
      const Block y{run.output() + offset(r_.y, at, starts[side]), y_stride, rows, r_.pairs};
      run.kernels.binary(side == 0 ? BinaryOp::subtract : BinaryOp::add, view_of(slot(2)), view_of(slot(3)),
                         r_.interleaved ? slot(2) : y);
      if (r_.interleaved)
        copy_matrix(run.kernels, rows, r_.pairs, view_of(slot(2)), y.data, {0, y_stride, 2});
    }
    const Index turned = 2 * r_.pairs;
    if (turned == r_.x.shape[3]) return;
    copy_block(run.kernels, matrix(0, r_.x, at, turned, 1),
               {run.output() + offset(r_.y, at, turned), y_stride, rows, r_.x.shape[3] - turned});
  }

  Rotation r_;
  std::size_t row_axis_;
  Index block_rows_;
};

Kernel kernel_for(OpContext& op, Rotation rotation) {
  if (op.shapes_only()) return {};
  rotation.y = split_heads(op.output(), rotation.x.shape[1]);
  RotaryKernel kernel(std::move(rotation));
  op.info.scratch_bytes = kernel.scratch_bytes();
  return kernel;
}

View spread(const Value& value, const Shape& shape) {
  require(broadcast_shape(value.shape, shape) == shape, "input ", quote(value.name), " must have shape ",
          shape, ", not ", value.shape);
  return {shape, broadcast_strides(value, shape)};
}

View table_view(const OpContext& op, std::size_t index, const Rotation& rotation) {
  const Value& table = op.float_input(index);
  const Shape& x = rotation.x.shape;
  require(table.rank() == (rotation.ids ? 2 : 3) && table.shape.back() == rotation.pairs, "input ",
          quote(table.name), " of shape ", table.shape, " does not suit ", rotation.pairs, " pairs");
  const Strides strides = rotation.ids ? Strides{0, table.strides[0], table.strides[1]}
                                       : spread(table, {x[0], x[2], rotation.pairs}).strides;
  return {x, {strides[0], 0, strides[1], strides[2]}};
}

}  // namespace

Kernel rotary_embedding(OpContext& op) {
  const Value& x = op.float_input(0);
  Rotation rotation{split_heads(x, op.integer("num_heads", 0)), {}};
  const Shape& shape = rotation.x.shape;
  const Index given = op.integer("rotary_embedding_dim", 0);
  const Index turned = given == 0 ? shape[3] : given;
  require(turned >= 0 && turned <= shape[3] && turned % 2 == 0, "cannot rotate ", turned, " of ", shape[3],
          " features");
  rotation.pairs = turned / 2;
  rotation.interleaved = op.flag("interleaved");
  if (op.has_input(3)) {
    require(op.input(3).type == DataType::int64, "the positions must be int64, not ", op.input(3).type);
    rotation.ids = spread(op.input(3), {shape[0], shape[2]});
  }
  rotation.cos = table_view(op, 1, rotation);
  rotation.sin = table_view(op, 2, rotation);
  rotation.table_rows = std::min(op.input(1).shape[0], op.input(2).shape[0]);
  op.set_output(x.type, x.shape);
  return kernel_for(op, std::move(rotation));
}

/// Made by `fuse_rotations`: x cos + concat(-second half, first half) sin, where x has four axes.
Kernel decomposed_rotary_embedding(OpContext& op) {
  const Shape& shape = op.input(0).shape;
  const Index half = shape[3] / 2;
  return kernel_for(
      op, {op.input_view(0), {}, half, false, spread(op.input(1), shape), spread(op.input(2), shape), half});
}

}  // namespace tilefold::ops
