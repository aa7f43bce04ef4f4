#include "microkernels/isas.hpp"
#include "microkernels/templates/integer_depthwise.hpp"
#include "microkernels/templates/make_table.hpp"
#include "microkernels/x86/avx2_dot.hpp"
#include "microkernels/x86/avx2_look_up.hpp"
#include "microkernels/x86/avx2_vectors.hpp"

namespace tilefold::kernels {

KernelTable avx2_table() {
  KernelTable table =
      make_table<Avx2, Registers<6, 2>, Registers<4, 3>>(make_integer_kernel<Avx2Dot, 6, 2>());
#ifndef TILEFOLD_WITHOUT_FAST_PATHS
  table.saturating = make_integer_kernel<Avx2Bytes, 6, 2>();
  table.integer_depthwise = make_integer_depthwise<Avx2Dot>();
  table.bytes.look_up = &avx2_look_up;
#endif
  return table;
}

}  // namespace tilefold::kernels
