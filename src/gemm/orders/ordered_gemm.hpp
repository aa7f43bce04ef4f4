// The matrix product in any loop order of the BLIS family. Only `gemm` with a `LoopOrder` reaches this
// folder.
#pragma once

#include <cstdint>

#include "core/parallel.hpp"
#include "gemm/orders/nest.hpp"

namespace tilefold {

enum class GemmOperand : std::uint8_t { a, b, c };

/// A loop order, told by where it keeps two of the operands. The third waits in L2.
struct Residence {
  GemmOperand in_l3;
  GemmOperand in_registers;
};

/// Takes any beta, and does not read C where it is 0. Results do not depend on the threads.
void multiply_in_order(const KernelTable& kernels, Residence residence, const GemmOperands& operands,
                       const Threads& threads);

}  // namespace tilefold
