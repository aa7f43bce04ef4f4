#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "microkernels/arrays.hpp"

namespace tilefold {

/// An operand of an instruction.
struct Term {
  std::size_t index = 0;
  bool is_result = false;  ///< whether `index` counts earlier instructions, not inputs

  friend bool operator==(const Term&, const Term&) = default;
};

/// `a op b` where there is an operator, or else a function, or else `activation(a)`.
struct Instruction {
  std::optional<BinaryOp> op{};
  Term a{};
  Term b{};
  Activation activation{};
  std::optional<Function> function{};

  [[nodiscard]] bool reads_b() const { return op || function == Function::power; }
  /// Whether a change in the last bit of its operand can change its result by a whole step.
  [[nodiscard]] bool is_discontinuous() const { return function && *function <= Function::sign; }
};

/// Element-wise float arithmetic on broadcast inputs. The last instruction gives the output.
using Formula = std::vector<Instruction>;

}  // namespace tilefold
