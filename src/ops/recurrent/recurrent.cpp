// RNN, GRU and LSTM. The inputs of many time steps go through one matrix product, and only the hidden state
// through one for each step.
#include <algorithm>

#include "ops/environment.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"
#include "ops/recurrent/recurrence.hpp"

namespace tilefold::ops {
namespace {

using RecurrentInput = recurrent_input::Slot;
using enum recurrent_input::Slot;

/// Runs one direction.
class Sweep {
 public:
  Sweep(const Recurrence& layer, Index direction, const RunContext& run, const CellContext& context,
        float* memory)
      : layer_(layer),
        cell_(layer.cells[static_cast<std::size_t>(direction)]),
        direction_(direction),
        run_(run),
        context_(context),
        state_size_(layer.batch * layer.size),
        now_(memory),
        next_(memory + 2 * state_size_),
        spare_(memory + 4 * state_size_),
        gates_(memory + 5 * state_size_) {}

  void run() {
    for_each_state_row([&](std::size_t part, Index item, float* state, Index offset) {
      // An empty sequence ends in zeros, as in ONNX Runtime.
      const float* initial = has_ended(item, 0) ? nullptr : input(initial_hidden + part);
      initial != nullptr ? std::copy_n(initial + offset, layer_.size, state)
                         : std::fill_n(state, layer_.size, 0.0F);
    });
    const bool reversed = layer_.reversed || direction_ == 1;
    for_each_block({0, layer_.steps}, layer_.chunk, [&](Range done) {
      const Range times = reversed ? Range{layer_.steps - done.end, layer_.steps - done.begin} : done;
      project(times);
      for (Index index = 0; index < times.size(); ++index) {
        const Index slot = reversed ? times.size() - 1 - index : index;
        advance(times.begin + slot, gates_ + slot * layer_.batch * cell_.width());
      }
    });
    for_each_state_row([&](std::size_t part, Index, float* state, Index offset) {
      if (float* last = output(1 + part)) std::copy_n(state, layer_.size, last + offset);
    });
  }

 private:
  [[nodiscard]] const float* input(std::size_t index) const {
    return index < run_.inputs.size() ? run_.input(index) : nullptr;
  }
  [[nodiscard]] float* output(std::size_t index) const {
    return index < run_.outputs.size() ? run_.output(index) : nullptr;
  }

  [[nodiscard]] bool has_ended(Index item, Index time) const {
    return input(sequence_lengths) != nullptr && time >= run_.input<std::int32_t>(sequence_lengths)[item];
  }

  /// Part 0 is the hidden state, and part 1 the cell's. `offset` is the row's in an initial or last state.
  void for_each_state_row(
      FunctionRef<void(std::size_t part, Index item, float* state, Index offset)> visit) const {
    for (const std::size_t part : {0U, 1U}) {
      for (Index item = 0; item < layer_.batch; ++item) {
        visit(part, item, now_ + static_cast<Index>(part) * state_size_ + item * layer_.size,
              layer_.row_of(direction_, layer_.directions, item) * layer_.size);
      }
    }
  }

  /// Fills `gates_`, as [time][batch][gate].
  void project(Range times) const {
    const Index products = layer_.batch_first ? layer_.batch : 1;
    for (Index item = 0; item < products; ++item) {
      const float* first = run_.input(x) + layer_.row_of(times.begin, layer_.steps, item) * layer_.inputs;
      context_.multiply(cell_.products[0], {.m = times.size() * layer_.batch / products,
                                            .a = {first, layer_.inputs},
                                            .c = gates_ + item * cell_.width(),
                                            .c_stride = products * cell_.width(),
                                            .epilogue = {.bias = cell_.bias.data()}});
    }
  }

  /// Past the end of its sequence, an item keeps its state and gives zeros.
  void advance(Index time, float* gates) {
    cell_.step({gates, now_, now_ + state_size_, next_, next_ + state_size_, spare_}, context_);
    const Index size = layer_.size;
    for (Index item = 0; item < layer_.batch; ++item) {
      const bool ended = has_ended(item, time);
      for (Index at = item * size; ended && at < 2 * state_size_; at += state_size_) {
        std::copy_n(now_ + at, size, next_ + at);
      }
      if (output(0) == nullptr) continue;
      float* row = output(0) + size * layer_.row_of(time * layer_.directions + direction_,
                                                    layer_.steps * layer_.directions, item);
      ended ? std::fill_n(row, size, 0.0F) : std::copy_n(next_ + item * size, size, row);
    }
    std::swap(now_, next_);
  }

  const Recurrence& layer_;
  const Cell& cell_;
  Index direction_;
  const RunContext& run_;
  const CellContext& context_;
  Index state_size_;
  /// Each holds the hidden state and then the cell's.
  float* now_;
  float* next_;
  float* spare_;
  float* gates_;
};

void run_layer(const Recurrence& layer, const RunContext& run) {
  static_cast<void>(layer.lengths(run));
  // A thread for each direction needs one barrier in all. Sharing each product needs one for each step.
  // A lone thread is spared the cost of finding that it has no one to share with.
  const bool apart = run.workers.count() == 1 || (layer.directions == 2 && run.workers.count() <= 3);
  const auto sweep = [&](Index direction, int worker) {
    float* scratch = run.workers.scratch(worker);
    const auto multiply = [&](const Gemm& product, const GemmArgs& args) {
      apart ? product.run_alone(args, scratch) : product.run(args, run.workers);
    };
    Sweep(layer, direction, run, {run.kernels, multiply}, scratch + layer.reserved).run();
  };
  if (apart && run.workers.count() > 1) {
    run.workers.run(2, [&](int worker) { sweep(worker, worker); });
    return;
  }
  for (Index direction = 0; direction < layer.directions; ++direction) sweep(direction, 0);
}

Recurrence read_layer(OpContext& op, CellKind kind) {
  const Shape& data = same_input(op, x).shape;
  const Shape& recurrent = same_input(op, r).shape;
  require(data.size() == 3 && recurrent.size() == 3, "X and R must have 3 axes, and are ", data, " and ",
          recurrent);
  const std::string_view direction = op.choice("direction", {"forward", "reverse", "bidirectional"});
  const bool batch_first = op.opset() >= 14 && op.flag("layout");
  if (op.opset() < 7) op.ignore("output_sequence");
  const Recurrence layer{data[batch_first ? 1 : 0],
                         data[batch_first ? 0 : 1],
                         data[2],
                         op.integer("hidden_size", recurrent[2]),
                         direction == "bidirectional" ? 2 : 1,
                         direction == "reverse",
                         batch_first};
  require(layer.size > 0 && layer.inputs > 0,
          "the sizes of the input and of the hidden state must be positive");

  const auto expect = [&](RecurrentInput index, const Shape& shape) {
    if (index > r && !op.has_input(index)) return;
    const Value& value = index == sequence_lengths ? op.input(index) : same_input(op, index);
    if (value.shape != shape) fail("input ", quote(value.name), " must be ", shape, ", not ", value.shape);
  };
  const Index width = checked_product({static_cast<Index>(kind), layer.size});
  const Shape state = layer.ordered(layer.directions, layer.size);
  expect(w, {layer.directions, width, layer.inputs});
  expect(r, {layer.directions, width, layer.size});
  expect(b, {layer.directions, 2 * width});
  expect(sequence_lengths, {layer.batch});
  expect(initial_hidden, state);
  expect(initial_cell, state);
  expect(peepholes, {layer.directions, 3 * layer.size});
  require(!op.has_input(sequence_lengths) || op.input(sequence_lengths).type == DataType::int32,
          "the lengths must be int32");

  Shape all = layer.ordered(layer.steps, layer.size);
  all.insert(all.begin() + (batch_first ? 2 : 1), layer.directions);
  op.set_output(op.input(x).type, all);
  op.set_output(op.input(x).type, state, 1);
  if (kind == CellKind::lstm) op.set_output(op.input(x).type, state, 2);
  return layer;
}

/// Packs some of one direction's gates.
Gemm pack_gates(const OpContext& op, RecurrentInput index, Index direction, Range gates, const Cell& cell) {
  const Index depth = op.input(index).shape[2];
  Weights weights = op.weights(index);
  weights.data = weights.elements() + (direction * cell.width() + gates.begin * cell.size) * depth;
  // The cache knows a matrix by its id and shape, so each part of a weight needs an id that no weight has.
  weights.id += static_cast<std::uint64_t>(1 + direction * 4 + gates.begin) << 48U;
  return {op.environment().backend(), {cell.batch, gates.size() * cell.size, depth}, weights, 1, depth};
}

void load_weights(const OpContext& op, Index direction, Cell& cell) {
  const auto gates = static_cast<Index>(cell.kind);
  const bool is_gru = cell.kind == CellKind::gru;
  cell.products.push_back(pack_gates(op, w, direction, {0, gates}, cell));
  cell.products.push_back(pack_gates(op, r, direction, {0, is_gru ? 2 : gates}, cell));
  if (is_gru) cell.products.push_back(pack_gates(op, r, direction, {2, 3}, cell));

  const auto own_row = [&](RecurrentInput index, Index count) {
    if (!op.has_input(index)) return std::vector<float>(static_cast<std::size_t>(count));
    const float* row = op.weights(index).elements() + direction * count;
    return std::vector(row, row + count);
  };
  cell.bias = own_row(b, 2 * cell.width());
  cell.late_bias.assign(cell.bias.end() - cell.size, cell.bias.end());
  const Index early = is_gru && cell.variant ? 2 * cell.size : cell.width();
  std::transform(cell.bias.begin(), cell.bias.begin() + early, cell.bias.begin() + cell.width(),
                 cell.bias.begin(), std::plus());
  if (op.has_input(peepholes)) cell.peepholes = own_row(peepholes, 3 * cell.size);
}

Kernel recurrent(OpContext& op, CellKind kind, const std::vector<std::string>& activations, bool variant) {
  Recurrence layer = read_layer(op, kind);
  Cell cell{kind, layer.batch, layer.size, {}, variant};
  if (op.has_attribute("clip")) cell.clip = op.real("clip", 0);
  require(cell.clip.value_or(1) > 0, "attribute 'clip' must be positive");
  const std::vector<GateFunction> functions = read_gate_functions(op, activations, layer.directions);
  for (Index direction = 0; direction < layer.directions; ++direction) {
    layer.cells.emplace_back(cell).functions.assign(functions.begin() + direction * std::ssize(activations),
                                                    functions.end());
  }
  if (in_float64(op)) return op.shapes_only() ? Kernel() : recur_in_double(op, layer);
  for (const RecurrentInput index : {w, r, b, peepholes}) {
    if (op.has_input(index) && !op.input(index).constant) throw NeedsData();
  }
  op.traits.packed_inputs = {w, r};
  if (op.shapes_only()) return {};

  std::size_t workspace = 0;
  for (Index direction = 0; direction < layer.directions; ++direction) {
    Cell& own = layer.cells[static_cast<std::size_t>(direction)];
    load_weights(op, direction, own);
    for (const Gemm& product : own.products) {
      workspace = std::max(workspace, product.workspace_bytes());
      op.info.packed_bytes += product.packed_bytes();
    }
  }
  constexpr Index rows_at_once = 96;
  layer.chunk = even_block(layer.steps, rows_at_once / (layer.batch_first ? 1 : layer.batch));
  layer.reserved = round_up(static_cast<Index>(workspace), cache_line) / Index{sizeof(float)};
  const Index own = checked_product({layer.batch, layer.size, 5 + layer.chunk * static_cast<Index>(kind)});
  op.info.scratch_bytes = static_cast<std::size_t>(layer.reserved + own) * sizeof(float);
  op.info.algorithm = layer.cells[0].products[0].algorithm();
  op.info.flops = 2 * static_cast<double>(layer.steps) * static_cast<double>(layer.batch) *
                  static_cast<double>(op.input(w).count() + op.input(r).count());
  return [layer](const RunContext& run) { run_layer(layer, run); };
}

}  // namespace

const std::int32_t* Recurrence::lengths(const RunContext& run) const {
  const auto* given =
      run.inputs.size() > sequence_lengths ? run.input<std::int32_t>(sequence_lengths) : nullptr;
  for (Index item = 0; given != nullptr && item < batch; ++item) {
    require(given[item] >= 0 && given[item] <= steps, "a sequence has length ", given[item],
            ", but the input has ", steps, " steps");
  }
  return given;
}

Kernel rnn(OpContext& op) { return recurrent(op, CellKind::rnn, {"Tanh"}, false); }

Kernel gru(OpContext& op) {
  return recurrent(op, CellKind::gru, {"Sigmoid", "Tanh"}, op.flag("linear_before_reset"));
}

Kernel lstm(OpContext& op) {
  return recurrent(op, CellKind::lstm, {"Sigmoid", "Tanh", "Tanh"}, op.flag("input_forget"));
}

}  // namespace tilefold::ops
