// WebAssembly's 128-bit SIMD. It has no fused multiply-add, and gives the same bits on every engine.
#include "microkernels/isas.hpp"
#include "microkernels/templates/make_table.hpp"
#include "microkernels/wasm/simd_vectors.hpp"

namespace tilefold::kernels {
namespace {

/// Pairs of 16-bit products.
struct WasmDot {
  using Element = std::int16_t;
  using Sum = v128_t;
  static constexpr int group = 2;
  static constexpr int rows = 1;
  static constexpr double speed = 2;

  TILEFOLD_INLINE static constexpr Index lanes() { return 4; }
  TILEFOLD_INLINE static Sum start(const std::int32_t* from) { return wasm_v128_load(from); }
  TILEFOLD_INLINE static Sum load_a(const Element* const* a, Index p) {
    return wasm_v128_load32_splat(a[0] + p);
  }
  TILEFOLD_INLINE static Sum load_b(const std::int8_t* from) { return wasm_i16x8_load8x8(from); }
  TILEFOLD_INLINE static void store(std::int32_t* to, Index /*stride*/, Sum sum) { wasm_v128_store(to, sum); }

  TILEFOLD_INLINE static Sum dot(Sum sum, Sum a, Sum b) {
    return wasm_i32x4_add(sum, wasm_i32x4_dot_i16x8(a, b));
  }
};

}  // namespace

// On x86, V8 has 15 vector registers to give, and may load all of a step's operands before it multiplies.
// This tile then fills them: eight sums, four elements of A, two vectors of B and a product.
KernelTable wasm_simd_table() {
  KernelTable table = make_table<WasmSimd, Registers<4, 2>>(make_integer_kernel<WasmDot, 4, 2>());
  // Likewise six sums, and not the usual twelve, as each has a vector of B to itself.
  table.gemv = [](const GemmBlock& block, Index nr) { gemv_vectors<WasmSimd>(block, nr, IndicesTo<6>{}); };
  return table;
}

}  // namespace tilefold::kernels
