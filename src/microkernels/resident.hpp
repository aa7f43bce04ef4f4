// The contract of the micro-kernel that keeps a tile of B in registers, on the terms of `table.hpp`. It is
// not in the kernel table, so that only a program that asks for a loop order links it.
#pragma once

#include "microkernels/table.hpp"

namespace tilefold {

/// C += A * B, where B is one tile. Each element of C takes its terms in sequence.
struct ResidentProduct {
  Index rows = 0;
  const float* a = nullptr;  ///< `rows` by kr, with no gaps
  const float* b = nullptr;  ///< kr rows of whole vectors
  Index b_stride = 0;
  float* c = nullptr;  ///< `rows` of as many vectors, with no gaps
  bool adds = false;   ///< if not, C is taken as zero and is not read
};

struct ResidentKernel {
  static constexpr int max_vectors = 4;

  /// The rows and columns of the widest tile.
  Index kr = 0;
  Index nr = 0;
  /// For tiles of one vector, of two, and so on up to `nr` columns.
  void (*multiply[max_vectors])(const ResidentProduct&) = {};
  /// Copies rows of A into micro-panels of kr columns, one after another. kr divides `columns`.
  void (*pack)(const float* a, Index a_stride, Index rows, Index columns, float* to) = nullptr;
};

/// The kernel with the same vectors as this table.
ResidentKernel resident_kernel(const KernelTable& table);

namespace kernels {

// Each is in a translation unit with its ISA's flags. Call one only if the CPU has that ISA.
ResidentKernel scalar_resident();
ResidentKernel sse2_resident();
ResidentKernel avx2_resident();
ResidentKernel avx512_resident();
ResidentKernel neon_resident();
ResidentKernel sve_resident();
ResidentKernel rvv_resident();
ResidentKernel vsx_resident();
ResidentKernel wasm_simd_resident();

}  // namespace kernels
}  // namespace tilefold
