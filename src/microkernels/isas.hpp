// One function per ISA, each in a translation unit with its own flags. Call one only if the CPU has that ISA.
#pragma once

#include "microkernels/table.hpp"

namespace tilefold::kernels {

KernelTable scalar_table();
KernelTable sse2_table();
KernelTable avx2_table();
KernelTable avx512_table();
KernelTable neon_table();
KernelTable sve_table();
KernelTable rvv_table();
KernelTable vsx_table();

// Extensions, whose kernels dispatch.cpp patches into a base table.
IntegerKernel avx2_vnni_kernel();
IntegerKernel avx512_vnni_kernel();
IntegerKernel neon_dot_kernel();
IntegerKernel neon_i8mm_kernel();

}  // namespace tilefold::kernels
