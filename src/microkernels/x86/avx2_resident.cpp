#include "microkernels/templates/resident_tile.hpp"
#include "microkernels/x86/avx2_vectors.hpp"

namespace tilefold::kernels {

// Of 16 registers, 12 hold the tile, 2 a row of C and 1 an element of A.
ResidentKernel avx2_resident() { return make_resident_kernel<Avx2, 6, 2>(); }

}  // namespace tilefold::kernels
