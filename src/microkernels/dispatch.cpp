#include "microkernels/dispatch.hpp"

#include <vector>

#include "core/error.hpp"
#include "microkernels/features.hpp"
#include "microkernels/isas.hpp"

namespace tilefold {

alignas(64) const float zero_row[max_kc] = {};

namespace {

std::vector<KernelTable> detect_kernels() {
  std::vector<KernelTable> tables;
  [[maybe_unused]] const CpuFeatures cpu = detect_features();
#ifdef TILEFOLD_HAS_AVX512
  if (cpu.avx512) tables.push_back(kernels::avx512_table());
#endif
#ifdef TILEFOLD_HAS_AVX2
  if (cpu.avx2) tables.push_back(kernels::avx2_table());
#endif
#ifdef TILEFOLD_HAS_SSE2
  if (cpu.sse2) tables.push_back(kernels::sse2_table());
#endif
#ifdef TILEFOLD_HAS_SVE
  if (cpu.sve) tables.push_back(kernels::sve_table());
#endif
#ifdef TILEFOLD_HAS_NEON
  if (cpu.neon) tables.push_back(kernels::neon_table());
#endif
#ifdef TILEFOLD_HAS_RVV
  if (cpu.rvv) tables.push_back(kernels::rvv_table());
#endif
#ifdef TILEFOLD_HAS_VSX
  if (cpu.vsx) tables.push_back(kernels::vsx_table());
#endif
  tables.push_back(kernels::scalar_table());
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
