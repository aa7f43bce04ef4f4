#include "microkernels/dispatch.hpp"

#include <vector>

#include "core/error.hpp"
#include "microkernels/features.hpp"
#include "microkernels/isas.hpp"

namespace tilefold {

alignas(64) const float zero_row[max_kc] = {};

namespace {

[[maybe_unused]] KernelTable extended(KernelTable table, const char* isa, const IntegerKernel& integer) {
  table.isa = isa;
  table.integer = integer;
  return table;
}

std::vector<KernelTable> detect_kernels() {
  using namespace kernels;
  std::vector<KernelTable> tables;
  [[maybe_unused]] const CpuFeatures cpu = detect_features();
#if defined(TILEFOLD_HAS_AVX512) && defined(TILEFOLD_HAS_AVX512_VNNI)
  if (cpu.avx512_vnni) tables.push_back(extended(avx512_table(), "avx512_vnni", avx512_vnni_kernel()));
#endif
#ifdef TILEFOLD_HAS_AVX512
  if (cpu.avx512) tables.push_back(avx512_table());
#endif
#if defined(TILEFOLD_HAS_AVX2) && defined(TILEFOLD_HAS_AVX2_VNNI)
  if (cpu.avx2_vnni) tables.push_back(extended(avx2_table(), "avx2_vnni", avx2_vnni_kernel()));
#endif
#ifdef TILEFOLD_HAS_AVX2
  if (cpu.avx2) tables.push_back(avx2_table());
#endif
#ifdef TILEFOLD_HAS_SSE2
  if (cpu.sse2) tables.push_back(sse2_table());
#endif
#ifdef TILEFOLD_HAS_SVE
  if (cpu.sve) tables.push_back(sve_table());
#endif
#if defined(TILEFOLD_HAS_SVE) && defined(TILEFOLD_HAS_NEON_I8MM)
  // At NEON's length, the matrix instruction does twice the work of SVE's dot product.
  if (cpu.sve && cpu.neon_i8mm && tables.back().lanes == 4) tables.back().integer = neon_i8mm_kernel();
#endif
#if defined(TILEFOLD_HAS_NEON) && defined(TILEFOLD_HAS_NEON_I8MM)
  if (cpu.neon_i8mm) tables.push_back(extended(neon_table(), "neon_i8mm", neon_i8mm_kernel()));
#endif
#if defined(TILEFOLD_HAS_NEON) && defined(TILEFOLD_HAS_NEON_DOT)
  if (cpu.neon_dot) tables.push_back(extended(neon_table(), "neon_dot", neon_dot_kernel()));
#endif
#ifdef TILEFOLD_HAS_NEON
  if (cpu.neon) tables.push_back(neon_table());
#endif
#ifdef TILEFOLD_HAS_RVV
  if (cpu.rvv) tables.push_back(rvv_table());
#endif
#ifdef TILEFOLD_HAS_VSX
  if (cpu.vsx) tables.push_back(vsx_table());
#endif
  tables.push_back(scalar_table());
  return tables;
}

}  // namespace

std::span<const KernelTable> available_kernels() {
  static const std::vector<KernelTable> tables = detect_kernels();
  return tables;
}

const KernelTable& select_kernels(std::string_view isa) {
  std::string names;
  for (const KernelTable& table : available_kernels()) {
    if (isa.empty() || isa == table.isa) return table;
    names += concat(names.empty() ? "" : ", ", table.isa);
  }
  fail("ISA ", quote(isa), " is not available on this CPU and build, which have: ", names);
}

}  // namespace tilefold
