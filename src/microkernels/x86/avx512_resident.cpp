#include "microkernels/x86/avx512_vectors.hpp"  // first, as it silences the intrinsics

#include "microkernels/templates/resident_tile.hpp"

namespace tilefold::kernels {

// Of 32 registers, 24 hold the tile, 3 a row of C and 1 an element of A.
ResidentKernel avx512_resident() { return make_resident_kernel<Avx512, 8, 3>(); }

}  // namespace tilefold::kernels
