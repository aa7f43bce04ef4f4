#include "survey/blis.hpp"

#ifdef TILEFOLD_HAS_BLIS
#include <blis.h>
#endif

namespace tilefold::bench {

std::string blis_kernels() {
#ifdef TILEFOLD_HAS_BLIS
  bli_init();
  return bli_arch_string(bli_arch_query_id());
#else
  return {};
#endif
}

}  // namespace tilefold::bench
