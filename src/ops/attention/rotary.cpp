// Rotary embedding turns pairs of features by angles that depend on the position.
#include <algorithm>
#include <array>

#include "gemm/copy.hpp"
#include "ops/attention/heads.hpp"
#include "ops/attention/rotate_row.hpp"
#include "ops/engines/staging.hpp"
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
  /// Each repeats along an axis of stride 0.
  View cos{};
  View sin{};
  /// Where the tables' columns for the second of each pair start.
  Index second_column = 0;
  /// If given, [batch, positions]. They choose among the tables' `table_rows`.
  std::optional<View> ids{};
  bool counts_on = false;  ///< whether each position is added to its id
  Index table_rows = 0;
  /// The sines' input follows the cosines'.
  std::size_t cos_input = 1;
  std::size_t id_input = 3;

  using Place = std::array<Index, 3>;

  static Index offset(const View& view, Place at, Index column = 0) {
    return at[0] * view.strides[0] + at[1] * view.strides[1] + at[2] * view.strides[2] +
           column * view.strides[3];
  }

  [[nodiscard]] std::int64_t id_at(const RunContext& run, Index batch, Index position) const {
    if (!ids) return position;
    const std::int64_t id =
        run.input<std::int64_t>(id_input)[batch * ids->strides[0] + position * ids->strides[1]];
    return counts_on && id < table_rows ? id + position : id;
  }

  /// Where the tables hold the angles for a place of x.
  [[nodiscard]] Place angles_of(const RunContext& run, Place at) const {
    return {at[0], at[1], static_cast<Index>(id_at(run, at[0], at[2]))};
  }

  void check_ids(const RunContext& run) const {
    for (Index i = 0; ids && i < ids->count(); ++i) {
      const std::int64_t id = id_at(run, i / x.shape[2], i % x.shape[2]);
      require(id >= 0 && id < table_rows, "position ", id, " is out of range for ", table_rows, " rows");
    }
  }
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
    r_.check_ids(run);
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
  using Place = Rotation::Place;
  static constexpr Index slots = 4;

  void rotate(const RunContext& run, Place at, Index rows, float* scratch) const {
    const auto slot = [&](Index i) { return Block{scratch + i * rows * r_.pairs, r_.pairs, rows, r_.pairs}; };
    const auto matrix = [&](std::size_t input, const View& view, Place place, Index column, Index step) {
      return MatrixView{run.input(input) + Rotation::offset(view, place, column), view.strides[row_axis_],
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
    const Place row = r_.angles_of(run, at);
    const Index y_stride = r_.y.strides[row_axis_];
    for (const Index side : {0, 1}) {
      const Index column = side * r_.second_column;
      run.kernels.binary(BinaryOp::multiply, parts[side],
                         adjacent(matrix(r_.cos_input, r_.cos, row, column, 1), 2), slot(2));
      run.kernels.binary(BinaryOp::multiply, parts[1 - side],
                         adjacent(matrix(r_.cos_input + 1, r_.sin, row, column, 1), 3), slot(3));
      const Block y{run.output() + Rotation::offset(r_.y, at, starts[side]), y_stride, rows, r_.pairs};
      run.kernels.binary(side == 0 ? BinaryOp::subtract : BinaryOp::add, view_of(slot(2)), view_of(slot(3)),
                         r_.interleaved ? slot(2) : y);
      if (r_.interleaved)
        copy_matrix(run.kernels, rows, r_.pairs, view_of(slot(2)), y.data, {0, y_stride, 2});
    }
    const Index turned = 2 * r_.pairs;
    if (turned == r_.x.shape[3]) return;
    copy_block(run.kernels, matrix(0, r_.x, at, turned, 1),
               {run.output() + Rotation::offset(r_.y, at, turned), y_stride, rows, r_.x.shape[3] - turned});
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

/// A plain loop over rows.
Kernel float64_kernel_for(OpContext& op, Rotation rotation) {
  if (op.shapes_only()) return {};
  rotation.y = split_heads(op.output(), rotation.x.shape[1]);
  const Scratch<double> tables(op, 2 * rotation.pairs);
  return [tables, r = std::move(rotation)](const RunContext& run) {
    r.check_ids(run);
    const Shape& shape = r.x.shape;
    const auto read = [&](std::size_t input, const View& view, Rotation::Place at, Index count, double* to) {
      for (Index i = 0; i < count; ++i) to[i] = run.input<double>(input)[Rotation::offset(view, at, i)];
      return to;
    };
    double* angles = tables.data(run);
    for (Index row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
      const Rotation::Place at{row / shape[2] / shape[1], row / shape[2] % shape[1], row % shape[2]};
      rotate_row(read(r.cos_input, r.cos, r.angles_of(run, at), r.pairs, angles),
                 read(r.cos_input + 1, r.sin, r.angles_of(run, at), r.pairs, angles + r.pairs), r.pairs,
                 r.interleaved, read(0, r.x, at, shape[3], run.output<double>() + Rotation::offset(r.y, at)));
    }
  };
}

View table_view(const OpContext& op, std::size_t index, const Rotation& rotation) {
  const Value& table = op.input(index);
  const Shape& x = rotation.x.shape;
  require(table.rank() == (rotation.ids ? 2 : 3) && table.shape.back() == rotation.pairs, "input ",
          quote(table.name), " of shape ", table.shape, " does not suit ", rotation.pairs, " pairs");
  const Strides strides = rotation.ids ? Strides{0, table.strides[0], table.strides[1]}
                                       : spread(table, {x[0], x[2], rotation.pairs}).strides;
  return {x, {strides[0], 0, strides[1], strides[2]}};
}

/// What ONNX's operator and ONNX Runtime's have in common, given the heads and where the inputs are.
Kernel rotate_heads(OpContext& op, Rotation rotation) {
  const std::size_t cosines = rotation.cos_input;
  const auto is_float64 = [&](std::size_t index) { return op.input(index).type == DataType::float64; };
  const bool is_wide = is_float64(0);
  for (const std::size_t index : {std::size_t{0}, cosines, cosines + 1}) {
    require(is_float64(index) == is_wide, "the input and its tables must all be float64, if one is");
    if (!is_wide) static_cast<void>(op.float_input(index));
  }
  const Shape& shape = rotation.x.shape;
  const Index given = op.integer("rotary_embedding_dim", 0);
  const Index turned = given == 0 ? shape[3] : given;
  require(turned >= 0 && turned <= shape[3] && turned % 2 == 0, "cannot rotate ", turned, " of ", shape[3],
          " features");
  rotation.pairs = turned / 2;
  rotation.interleaved = op.flag("interleaved");
  if (op.has_input(rotation.id_input)) {
    const Value& ids = op.input(rotation.id_input);
    require(ids.type == DataType::int64, "the positions must be int64, not ", ids.type);
    rotation.ids = spread(ids, {shape[0], shape[2]});
  }
  rotation.cos = table_view(op, cosines, rotation);
  rotation.sin = table_view(op, cosines + 1, rotation);
  rotation.table_rows = std::min(op.input(cosines).shape[0], op.input(cosines + 1).shape[0]);
  op.set_output(op.input(0).type, op.input(0).shape);
  return (is_wide ? float64_kernel_for : kernel_for)(op, std::move(rotation));
}

}  // namespace

Kernel rotary_embedding(OpContext& op) {
  return rotate_heads(op, {split_heads(op.input(0), op.integer("num_heads", 0)), {}});
}

/// com.microsoft's, whose inputs are x, the positions, the cosines and the sines.
Kernel contrib_rotary_embedding(OpContext& op) {
  const Value& x = op.input(0);
  const Value& ids = op.input(1);
  require(op.real("scale", 1) == 1, "attribute 'scale' must be 1");
  op.ignore("is_packed_batching");  // it only allows more tokens than the tables have rows
  require_rank(op.input(2), 2, 2);
  Index heads = op.integer("num_heads", 0);
  if (heads == 0 && x.rank() == 3) {
    require(op.integer("rotary_embedding_dim", 0) == 0, "attribute 'rotary_embedding_dim' needs 'num_heads'");
    heads = x.shape[2] / std::max<Index>(2 * op.input(2).shape[1], 1);
  }
  // A lone id is that of the first position.
  const bool counts_on = ids.rank() < 2 && ids.count() == 1;
  Rotation rotation{
      .x = split_heads(x, heads), .y = {}, .counts_on = counts_on, .cos_input = 2, .id_input = 1};
  if (!counts_on) require_shape(ids, {rotation.x.shape[0], rotation.x.shape[2]});
  return rotate_heads(op, std::move(rotation));
}

/// Made by `fuse_rotations`: x cos + concat(-second half, first half) sin, where x has four axes.
Kernel decomposed_rotary_embedding(OpContext& op) {
  const Shape& shape = op.input(0).shape;
  const Index half = shape[3] / 2;
  return kernel_for(
      op, {op.input_view(0), {}, half, false, spread(op.input(1), shape), spread(op.input(2), shape), half});
}

}  // namespace tilefold::ops
