#include "gemm/backend.hpp"

#include "core/error.hpp"
#include "gemm/blis.hpp"
#include "microkernels/dispatch.hpp"

namespace tilefold {

Backend select_backend(const Options& options) {
  require(options.gemm != GemmProvider::blis || has_blis(), ErrorCode::unsupported,
          "this build has no BLIS provider; configure it with -DTILEFOLD_BLIS=ON");
  require(options.gemm != GemmProvider::blis || !options.pool, ErrorCode::invalid_argument,
          "BLIS has its own threads, and cannot use a pool");
  return {&select_kernels(options.isa), options.gemm};
}

}  // namespace tilefold
