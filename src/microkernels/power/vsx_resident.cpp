#include "microkernels/power/vsx_vectors.hpp"
#include "microkernels/templates/resident_tile.hpp"

namespace tilefold::kernels {

// Of 64 registers, 32 hold the tile, 4 a row of C, and up to 10 a row of A and its splats.
ResidentKernel vsx_resident() { return make_resident_kernel<Vsx, 8, 4>(); }

}  // namespace tilefold::kernels
