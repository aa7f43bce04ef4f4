#include "workloads/operands.hpp"

#include <cstdint>

#include "core/arithmetic.hpp"
#include "microkernels/dispatch.hpp"

namespace tilefold::bench {

// The survey makes its operands anew in every pass, for which the generators of <random> are too slow.
Floats::Floats(Index count, float scale)
    : buffer_(static_cast<std::size_t>(checked_product({count, sizeof(float)}))) {
  static std::uint32_t state = 1;
  for (float& value : span()) {
    state = state * 1664525 + 1013904223;
    value = scale * (static_cast<float>(static_cast<std::int32_t>(state)) * 0x1p-31F);
  }
}

Buffer halves_of(const Floats& floats) {
  Buffer halves(floats.span().size() * sizeof(Half));
  select_kernels().arrays.to_halves(floats.data(), halves.data<Half>(), std::ssize(floats.span()));
  return halves;
}

}  // namespace tilefold::bench
