#include "microkernels/arm/sve_vectors.hpp"
#include "microkernels/templates/resident_tile.hpp"

namespace tilefold::kernels {

// Of 32 registers, 24 hold the tile, 3 a row of C and 2 a row of A.
ResidentKernel sve_resident() { return make_resident_kernel<Sve, 8, 3>(); }

}  // namespace tilefold::kernels
