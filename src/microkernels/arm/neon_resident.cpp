#include "microkernels/arm/neon_vectors.hpp"
#include "microkernels/templates/resident_tile.hpp"

namespace tilefold::kernels {

#ifdef __aarch64__
// Of 32 registers, 24 hold the tile, 3 a row of C and 2 a row of A.
ResidentKernel neon_resident() { return make_resident_kernel<Neon, 8, 3>(); }
#else
// Of 16 registers, 8 hold the tile, 2 a row of C and 1 a row of A.
ResidentKernel neon_resident() { return make_resident_kernel<Neon, 4, 2>(); }
#endif

}  // namespace tilefold::kernels
