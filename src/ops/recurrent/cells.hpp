// One time step of an RNN, a GRU or an LSTM.
#pragma once

#include <optional>
#include <vector>

#include "gemm/gemm.hpp"
#include "ops/recurrent/gates.hpp"

namespace tilefold {

/// The value is the number of gates.
enum class CellKind : std::uint8_t { rnn = 1, gru = 3, lstm = 4 };

/// Matrices of `batch` rows, packed.
struct CellState {
  float* gates;  ///< holds the input's projection on entry, and is overwritten
  const float* hidden;
  const float* cell;
  float* next_hidden;
  float* next_cell;
  float* spare;  ///< as large as `hidden`
};

struct CellContext {
  const KernelTable& kernels;
  FunctionRef<void(const Gemm&, const GemmArgs&)> multiply;
};

/// One direction of a layer, with its weights packed.
struct Cell {
  CellKind kind = CellKind::rnn;
  Index batch = 0;
  Index size = 0;  ///< of the hidden state
  std::optional<float> clip{};
  /// A GRU's `linear_before_reset`, or an LSTM's `input_forget`.
  bool variant = false;
  std::vector<GateFunction> functions{};

  /// For the input, for the hidden state, and for a GRU's new state, which is kept apart.
  std::vector<Gemm> products{};
  /// `bias` is added to the input's projection. `late_bias` is the part that a GRU's reset gate scales.
  std::vector<float> bias{};
  std::vector<float> late_bias{};
  std::vector<float> peepholes{};

  [[nodiscard]] Index width() const { return static_cast<Index>(kind) * size; }
  void step(const CellState& state, const CellContext& context) const;
};

}  // namespace tilefold
