#include "microkernels/scalar_vectors.hpp"
#include "microkernels/templates/resident_tile.hpp"

namespace tilefold::kernels {

#if defined(__x86_64__) || defined(__i386__) || defined(__wasm__)
// Of 16 registers, 10 hold the tile, 2 a row of C, and 2 an element of A and a product.
ResidentKernel scalar_resident() { return make_resident_kernel<Scalar, 5, 2>(); }
#else
// Of 32 registers, 16 hold the tile, 4 a row of C and 4 a row of A.
ResidentKernel scalar_resident() { return make_resident_kernel<Scalar, 4, 4>(); }
#endif

}  // namespace tilefold::kernels
