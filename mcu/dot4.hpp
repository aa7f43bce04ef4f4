// All that depends on the core.
#pragma once

#include <stdint.h>

namespace tilefold {
namespace mcu {

/// sum + the products of the four signed bytes of a with those of b, modulo 2^32.
inline uint32_t dot4(uint32_t a, uint32_t b, uint32_t sum) {
#if defined(__riscv_xcvsimd)
  asm("cv.sdotsp.b %0, %1, %2" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#elif defined(__pulp__)
  typedef signed char Bytes __attribute__((vector_size(4)));
  return __builtin_pulp_sdotsp4((Bytes)a, (Bytes)b, sum);
#else
  const auto term = [=](int shift) {
    return static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
  };
  return sum + static_cast<uint32_t>(term(0) + term(8) + term(16) + term(24));
#endif
}

}  // namespace mcu
}  // namespace tilefold
