// RNN, GRU and LSTM in float64: their definitions as plain loops, one sequence at a time.
#include <algorithm>
#include <numeric>

#include "ops/engines/staging.hpp"
#include "ops/recurrent/recurrence.hpp"

namespace tilefold::ops {
namespace {

/// One item of the batch, in one direction.
class DoubleSequence {
 public:
  /// Rows of the hidden state's size: it, the cell's state, and one for each gate.
  static constexpr Index memory_rows = 6;

  DoubleSequence(const Recurrence& layer, const RunContext& run, Index direction, Index item, double* memory)
      : layer_(layer),
        cell_(layer.cells[static_cast<std::size_t>(direction)]),
        run_(run),
        direction_(direction),
        item_(item),
        size_(layer.size),
        hidden_(memory),
        state_(memory + size_),
        gates_(memory + 2 * size_) {}

  /// Past `length` the outputs are zeros, and so is the last state of an empty sequence.
  void run(Index length) const {
    const Index state_offset = layer_.row_of(direction_, layer_.directions, item_) * size_;
    for (Index i = 0; i < size_; ++i) {
      hidden_[i] = length > 0 ? element(recurrent_input::initial_hidden, state_offset + i) : 0;
      state_[i] = length > 0 ? element(recurrent_input::initial_cell, state_offset + i) : 0;
    }
    for (Index index = 0; index < layer_.steps; ++index) {
      const Index time = layer_.reversed || direction_ == 1 ? layer_.steps - 1 - index : index;
      if (time < length) advance(time);
      if (!has_output(0)) continue;
      double* y = run_.output<double>() + size_ * layer_.row_of(time * layer_.directions + direction_,
                                                                layer_.steps * layer_.directions, item_);
      time < length ? std::copy_n(hidden_, size_, y) : std::fill_n(y, size_, 0.0);
    }
    if (has_output(1)) std::copy_n(hidden_, size_, run_.output<double>(1) + state_offset);
    if (has_output(2)) std::copy_n(state_, size_, run_.output<double>(2) + state_offset);
  }

 private:
  [[nodiscard]] bool has_output(std::size_t index) const {
    return index < run_.outputs.size() && run_.outputs[index] != nullptr;
  }

  /// 0 if the input is omitted.
  [[nodiscard]] double element(std::size_t input, Index index) const {
    return input < run_.inputs.size() && run_.inputs[input] != nullptr ? run_.input<double>(input)[index] : 0;
  }

  /// One row of W or R times a vector, plus its bias.
  [[nodiscard]] double project(recurrent_input::Slot weights, Index row, const double* vector) const {
    const bool recurs = weights == recurrent_input::r;
    const Index depth = recurs ? size_ : layer_.inputs;
    const double* factors = run_.input<double>(weights) + (direction_ * cell_.width() + row) * depth;
    return std::inner_product(vector, vector + depth, factors, 0.0) +
           element(recurrent_input::b, (2 * direction_ + (recurs ? 1 : 0)) * cell_.width() + row);
  }

  [[nodiscard]] double activate(std::size_t function, double sum) const {
    return cell_.functions[function](cell_.clip ? std::clamp<double>(sum, -*cell_.clip, *cell_.clip) : sum);
  }

  void advance(Index time) const {
    const double* input =
        run_.input<double>(recurrent_input::x) + layer_.row_of(time, layer_.steps, item_) * layer_.inputs;
    // A GRU's last gate takes the hidden state only after the reset gate has scaled it.
    const Index recurring = cell_.kind == CellKind::gru ? 2 * size_ : cell_.width();
    for (Index row = 0; row < cell_.width(); ++row) {
      gates_[row] = project(recurrent_input::w, row, input);
      if (row < recurring) gates_[row] += project(recurrent_input::r, row, hidden_);
    }
    if (cell_.kind == CellKind::gru) return gru();
    for (Index i = 0; i < size_; ++i)
      hidden_[i] = cell_.kind == CellKind::lstm ? lstm(i) : activate(0, gates_[i]);
  }

  /// The gates are update, reset and new.
  void gru() const {
    double* reset = gates_ + size_;
    double* fresh = gates_ + 2 * size_;
    for (Index i = 0; i < size_; ++i) reset[i] = activate(0, reset[i]) * (cell_.variant ? 1 : hidden_[i]);
    for (Index i = 0; i < size_; ++i) {
      fresh[i] += cell_.variant ? reset[i] * project(recurrent_input::r, 2 * size_ + i, hidden_)
                                : project(recurrent_input::r, 2 * size_ + i, reset);
    }
    for (Index i = 0; i < size_; ++i) {
      const double update = activate(0, gates_[i]);
      hidden_[i] = (1 - update) * activate(1, fresh[i]) + update * hidden_[i];
    }
  }

  /// Updates one element of the cell's state, and returns that of the hidden state. The gates are input,
  /// output, forget and cell.
  [[nodiscard]] double lstm(Index i) const {
    const auto gate = [&](Index index) {
      const double peephole = element(recurrent_input::peepholes, (3 * direction_ + index) * size_ + i);
      return activate(0, gates_[index * size_ + i] + (peephole != 0 ? peephole * state_[i] : 0));
    };
    const double input = gate(0);
    state_[i] =
        (cell_.variant ? 1 - input : gate(2)) * state_[i] + input * activate(1, gates_[3 * size_ + i]);
    return gate(1) * cell_.functions[2](state_[i]);
  }

  const Recurrence& layer_;
  const Cell& cell_;
  const RunContext& run_;
  Index direction_;
  Index item_;
  Index size_;
  double* hidden_;
  double* state_;
  double* gates_;
};

}  // namespace

Kernel recur_in_double(OpContext& op, const Recurrence& layer) {
  op.info.flops =
      2 * static_cast<double>(layer.steps) * static_cast<double>(layer.batch) *
      static_cast<double>(op.input(recurrent_input::w).count() + op.input(recurrent_input::r).count());
  const Index sequences = layer.directions * layer.batch;
  return [=, cycles = 2 * op.info.flops / static_cast<double>(sequences),
          memory = Scratch<double>(op, DoubleSequence::memory_rows * layer.size)](const RunContext& run) {
    const std::int32_t* lengths = layer.lengths(run);
    run.workers.parallel_for(sequences, cycles, [&](Range share, int worker) {
      for (Index index = share.begin; index < share.end; ++index) {
        const Index item = index % layer.batch;
        DoubleSequence(layer, run, index / layer.batch, item, memory.data(run, worker))
            .run(lengths != nullptr ? lengths[item] : max_size);
      }
    });
  };
}

}  // namespace tilefold::ops
