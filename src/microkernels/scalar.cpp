#include <cstdint>

#include "microkernels/isas.hpp"
#include "microkernels/scalar_vectors.hpp"
#include "microkernels/templates/make_table.hpp"

namespace tilefold::kernels {
namespace {

/// The sums are unsigned, so that they may wrap.
struct ScalarDot {
  using Element = std::uint8_t;
  using Sum = std::uint32_t;
  static constexpr int group = 1;
  static constexpr int rows = 1;
  static constexpr double speed = 1;

  TILEFOLD_INLINE static constexpr Index lanes() { return 1; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) { return static_cast<Sum>(*from); }
  TILEFOLD_INLINE static Sum load_a(const Element* const* a, Index p) { return a[0][p]; }
  TILEFOLD_INLINE static Sum load_b(const std::int8_t* from) {
    return static_cast<Sum>(*from);  // NOLINT(bugprone-signed-char-misuse)
  }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) {
    *to = static_cast<std::int32_t>(sum);
  }

  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) { return sum + a * b; }
};

#if defined(__x86_64__) || defined(__i386__) || defined(__wasm__)
using Tile = Registers<2, 4>;  // sixteen registers must also hold a row of B and a product
#else
using Tile = Registers<3, 4>;
#endif

}  // namespace

KernelTable scalar_table() { return make_table<Scalar, Tile>(make_integer_kernel<ScalarDot, 2, 4>()); }

}  // namespace tilefold::kernels
