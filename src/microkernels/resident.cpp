#include "microkernels/resident.hpp"

#include <string_view>

#include "core/error.hpp"

namespace tilefold {

// A table's name begins with that of its base. `if constexpr` lets this name a function that the build lacks.
#define TILEFOLD_TRY_ISA(name)                                                                         \
  if constexpr (std::string_view(TILEFOLD_BUILT_ISAS).find("," #name ",") != std::string_view::npos) { \
    if (isa.starts_with(#name)) return kernels::name##_resident();                                     \
  }

ResidentKernel resident_kernel(const KernelTable& table) {
  const std::string_view isa = table.isa;
  TILEFOLD_TRY_ISA(avx512)
  TILEFOLD_TRY_ISA(avx2)
  TILEFOLD_TRY_ISA(sse2)
  TILEFOLD_TRY_ISA(sve)
  TILEFOLD_TRY_ISA(neon)
  TILEFOLD_TRY_ISA(rvv)
  TILEFOLD_TRY_ISA(vsx)
  TILEFOLD_TRY_ISA(wasm_simd)
  TILEFOLD_TRY_ISA(scalar)
  fail(ErrorCode::unsupported, "ISA ", isa, " has no kernel that keeps A or B in registers");
}

}  // namespace tilefold
