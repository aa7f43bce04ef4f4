#include "gemm/orders/nest.hpp"

#include "core/cpu.hpp"

namespace tilefold {

// Each thread has a block of its own, and the other operands pass through L3 too.
Index lines_in_l3(Index length, int threads) {
  return std::clamp<Index>(host_cpu().l3.bytes / 2 / threads / (length * Index{sizeof(float)}), 512, 4096);
}

}  // namespace tilefold
