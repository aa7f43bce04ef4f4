// Uses only AVX-512F, the subset that every AVX-512 CPU has.

#include "microkernels/x86/avx512_vectors.hpp"  // first, as it silences the intrinsics

#include "microkernels/isas.hpp"
#include "microkernels/templates/grouped.hpp"
#include "microkernels/templates/make_table.hpp"
#include "microkernels/x86/avx2_dot.hpp"

namespace tilefold::kernels {

KernelTable avx512_table() {
  // AVX-512F has no products of bytes or words, so the integer kernel is AVX2's. Where AVX2's table is
  // built, sharing its code saves space.
#ifdef TILEFOLD_HAS_AVX2
  const IntegerKernel integer = avx2_table().integer;
#else
  const IntegerKernel integer = make_integer_kernel<Avx2Dot, 6, 2>();
#endif
  // Taller tiles would run out of general registers, as each row of A has its own pointer.
  KernelTable table = make_table<Avx512, Registers<6, 4>, Registers<8, 3>>(integer);
  table.grouped = &grouped<Avx512>;
  return table;
}

}  // namespace tilefold::kernels
