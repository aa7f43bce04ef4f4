#include "microkernels/riscv/rvv_vectors.hpp"
#include "microkernels/templates/resident_tile.hpp"

namespace tilefold::kernels {

// Of 16 pairs of registers, 12 hold the tile and 3 a row of C. A is in scalar registers.
ResidentKernel rvv_resident() { return make_resident_kernel<Rvv, 4, 3>(); }

}  // namespace tilefold::kernels
