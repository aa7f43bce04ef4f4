#include "ops/recurrent/cells.hpp"

#include "gemm/copy.hpp"

namespace tilefold {
namespace {

class CellStep {
 public:
  CellStep(const Cell& cell, const CellState& state, const CellContext& context)
      : cell_(cell), state_(state), context_(context) {}

  void rnn() const {
    add_product(1, hidden(), gates(0));
    activate(0, gates(0));
    copy_block(context_.kernels, view_of(gates(0)), block(state_.next_hidden));
  }

  /// The gates are update, reset and new.
  void gru() const {
    const Block spare = block(state_.spare);
    const Block fresh = gates(2);
    add_product(1, hidden(), gates(0, 2));
    activate(0, gates(0, 2));
    if (cell_.variant) {
      context_.multiply(cell_.products[2], {.m = cell_.batch,
                                            .a = hidden(),
                                            .c = spare.data,
                                            .c_stride = spare.row_stride,
                                            .epilogue = {.bias = cell_.late_bias.data()}});
      add_times(view_of(spare), view_of(gates(1)), fresh);
    } else {
      binary(BinaryOp::multiply, hidden(), view_of(gates(1)), spare);
      add_product(2, view_of(spare), fresh);
    }
    activate(1, fresh);
    const Block next = block(state_.next_hidden);
    binary(BinaryOp::subtract, {&one, 0, 0}, view_of(gates(0)), next);
    binary(BinaryOp::multiply, view_of(next), view_of(fresh), next);
    add_times(view_of(gates(0)), hidden(), next);
  }

  /// The gates are input, output, forget and cell.
  void lstm() const {
    const MatrixView before{state_.cell, cell_.size};
    const Block after = block(state_.next_cell);
    const bool peeps = !cell_.peepholes.empty();
    const auto peep = [&](Index gate, MatrixView cell) {
      add_times(cell, {cell_.peepholes.data() + gate * cell_.size, 0}, gates(gate));
      activate(0, gates(gate));
    };
    add_product(1, hidden(), gates(0, 4));
    if (peeps) {
      peep(0, before);
      peep(2, before);
    } else {
      activate(0, gates(0, 3));
    }
    if (cell_.variant) binary(BinaryOp::subtract, {&one, 0, 0}, view_of(gates(0)), gates(2));
    activate(1, gates(3));
    binary(BinaryOp::multiply, view_of(gates(2)), before, after);
    add_times(view_of(gates(0)), view_of(gates(3)), after);
    if (peeps) peep(1, view_of(after));

    const Block next = block(state_.next_hidden);
    copy_block(context_.kernels, view_of(after), next);
    cell_.functions[2].apply(context_.kernels, next);
    binary(BinaryOp::multiply, view_of(next), view_of(gates(1)), next);
  }

 private:
  static constexpr float one = 1;

  [[nodiscard]] MatrixView hidden() const { return {state_.hidden, cell_.size}; }
  [[nodiscard]] Block block(float* data) const { return {data, cell_.size, cell_.batch, cell_.size}; }
  [[nodiscard]] Block gates(Index first, Index count = 1) const {
    return {state_.gates + first * cell_.size, cell_.width(), cell_.batch, count * cell_.size};
  }

  void binary(BinaryOp op, MatrixView a, MatrixView b, const Block& result) const {
    context_.kernels.binary(op, a, b, result);
  }

  /// sums += a * b, element by element.
  void add_times(MatrixView a, MatrixView b, const Block& sums) const {
    binary(BinaryOp::multiply, a, b, block(state_.spare));
    binary(BinaryOp::add, view_of(sums), view_of(block(state_.spare)), sums);
  }

  void add_product(std::size_t product, MatrixView a, const Block& sums) const {
    context_.multiply(cell_.products[product],
                      {.m = cell_.batch,
                       .a = a,
                       .c = sums.data,
                       .c_stride = sums.row_stride,
                       .epilogue = {.residual = sums.data, .residual_stride = sums.row_stride}});
  }

  void activate(std::size_t function, const Block& sums) const {
    if (const std::optional<float> clip = cell_.clip)
      GateFunction{{Activation::Kind::clamp, -*clip, *clip}}.apply(context_.kernels, sums);
    cell_.functions[function].apply(context_.kernels, sums);
  }

  const Cell& cell_;
  const CellState& state_;
  const CellContext& context_;
};

}  // namespace

void Cell::step(const CellState& state, const CellContext& context) const {
  const CellStep step(*this, state, context);
  switch (kind) {
    case CellKind::rnn: step.rnn(); break;
    case CellKind::gru: step.gru(); break;
    case CellKind::lstm: step.lstm(); break;
  }
}

}  // namespace tilefold
