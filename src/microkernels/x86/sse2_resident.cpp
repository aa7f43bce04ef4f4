#include "microkernels/templates/resident_tile.hpp"
#include "microkernels/x86/sse2_vectors.hpp"

namespace tilefold::kernels {

// Of 16 registers, 12 hold the tile, 2 a row of C, and 2 an element of A and a product.
ResidentKernel sse2_resident() { return make_resident_kernel<Sse2, 6, 2>(); }

}  // namespace tilefold::kernels
