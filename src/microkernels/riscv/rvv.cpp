// RVV 1.0, for any vector length.
#include "microkernels/isas.hpp"
#include "microkernels/riscv/rvv_block_dots.hpp"
#include "microkernels/riscv/rvv_vectors.hpp"
#include "microkernels/templates/make_table.hpp"

namespace tilefold::kernels {
namespace {

/// A widening multiply-add of 16-bit numbers.
struct RvvDot {
  using Element = std::uint8_t;
  using Sum = vint32m2_t;
  static constexpr int group = 1;
  static constexpr int rows = 1;
  static constexpr double speed = 1;

  TILEFOLD_INLINE static Index lanes() { return Rvv::lanes(); }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) { return __riscv_vle32_v_i32m2(from, lanes()); }
  TILEFOLD_INLINE static std::int16_t load_a(const Element* const* a, Index p) { return a[0][p]; }
  TILEFOLD_INLINE static vint16m1_t load_b(const std::int8_t* from) {
    return __riscv_vsext_vf2(__riscv_vle8_v_i8mf2(from, lanes()), lanes());
  }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) {
    __riscv_vse32(to, sum, lanes());
  }

  TILEFOLD_INLINE static Sum dot(Sum sum, std::int16_t a, vint16m1_t b) {
    return __riscv_vwmacc(sum, a, b, lanes());
  }
};

}  // namespace

KernelTable rvv_table() {
  KernelTable table = make_table<Rvv, Registers<6, 2>, Registers<4, 3>>(make_integer_kernel<RvvDot, 6, 2>());
  table.block_dots = make_block_dots<Rvv, RvvQuantizer, RvvBlockDots, RvvBlockDots, 3>();
  return table;
}

}  // namespace tilefold::kernels
