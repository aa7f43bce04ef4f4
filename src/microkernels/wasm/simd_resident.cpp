#include "microkernels/templates/resident_tile.hpp"
#include "microkernels/wasm/simd_vectors.hpp"

namespace tilefold::kernels {

// Of V8's 15 registers on x86, 8 hold the tile, 2 a row of C, 4 a row of A and 1 a product.
ResidentKernel wasm_simd_resident() { return make_resident_kernel<WasmSimd, 4, 2>(); }

}  // namespace tilefold::kernels
