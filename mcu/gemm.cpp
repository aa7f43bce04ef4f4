// The loop order is B3C2A0: B stays in main memory, a block of C in L2, and a tile of A in registers, while
// a panel of B streams past it from L1. It is C++11 with no C++ header, as vendors' toolchains require.
#include "dot4.hpp"
#include "tilefold_mcu.h"

namespace tilefold {
namespace mcu {
namespace {

using Product = tilefold_mcu_product;
using Memory = tilefold_mcu_memory;
using Transfer = tilefold_mcu_transfer;
/// The scratchpads may have been declared as any type.
typedef uint32_t Word __attribute__((may_alias));

// A tile of A takes 16 of RISC-V's 31 registers, which leaves room for a column of B and the pointers.
constexpr size_t mr = 4;
constexpr size_t kr = 16;
constexpr size_t slice_words = kr / sizeof(Word);

static_assert(TILEFOLD_MCU_MIN_L1_BYTES == (mr + 1) * kr, "a tile of A and a column of B");
static_assert(TILEFOLD_MCU_MIN_L2_BYTES == mr * sizeof(Word), "their sums");

size_t lesser(size_t a, size_t b) { return a < b ? a : b; }
size_t whole_tiles(size_t rows) { return (rows + mr - 1) / mr * mr; }

/// The micro-kernel: adds one tile of A times a panel of B to `mr` rows of C.
__attribute__((noinline)) void multiply_tile(const Word* a, const Word* b, Word* c, size_t columns) {
  uint32_t tile[mr][slice_words];
#pragma GCC unroll 16
  for (size_t i = 0; i < mr * slice_words; ++i) tile[i / slice_words][i % slice_words] = a[i];

  for (const Word* const end = c + columns; c != end; ++c, b += slice_words) {
    const uint32_t b0 = b[0], b1 = b[1], b2 = b[2], b3 = b[3];
#pragma GCC unroll 4
    for (size_t i = 0; i < mr; ++i) {
      Word& sum = c[i * columns];
      sum = dot4(tile[i][3], b3, dot4(tile[i][2], b2, dot4(tile[i][1], b1, dot4(tile[i][0], b0, sum))));
    }
  }
}

void clear(Word* words, size_t count) {
  for (size_t i = 0; i < count; ++i) words[i] = 0;
}

void move(const Memory& memory, const Transfer& transfer) {
  if (memory.copy != nullptr) return memory.copy(&transfer, memory.context);
  for (size_t row = 0; row < transfer.rows; ++row) {
    unsigned char* to = static_cast<unsigned char*>(transfer.to) + row * transfer.to_stride;
    const unsigned char* from = static_cast<const unsigned char*>(transfer.from) + row * transfer.from_stride;
    for (size_t i = 0; i < transfer.row_bytes; ++i) to[i] = from[i];
  }
}

struct BlockSize {
  size_t rows;
  size_t columns;
};

/// The largest block with kr * (mc + nc) bytes in L1 and 4 * mc * nc in L2. A is fetched once for each column
/// of blocks and B for each row, so a square one moves least; where the product is narrow, it stretches.
BlockSize choose_block(const Product& product, const Memory& memory) {
  const size_t lines = memory.l1_bytes / kr;
  const size_t sums = memory.l2_bytes / sizeof(Word);
  size_t side = mr;
  while (side < product.m && side + mr <= lesser(lines / 2, sums / (side + mr))) side += mr;
  const size_t nc = lesser(product.n, lesser(lines - side, sums / side));
  return {lesser(lines - nc, sums / nc) / mr * mr, nc};
}

void multiply_block(const Product& product, const Memory& memory, size_t row, size_t column, BlockSize size) {
  const size_t padded_rows = whole_tiles(size.rows);
  Word* const a = static_cast<Word*>(memory.l1);
  Word* const b = a + padded_rows * slice_words;
  Word* const c = static_cast<Word*>(memory.l2);
  int32_t* const home = product.c + row * product.c_stride + column;
  const size_t home_stride = product.c_stride * sizeof(Word);
  const size_t c_bytes = size.columns * sizeof(Word);

  const size_t fetched_rows = product.accumulate != 0 ? size.rows : 0;
  if (fetched_rows != 0) {
    move(memory, {TILEFOLD_MCU_MAIN_TO_L2, c, c_bytes, home, home_stride, size.rows, c_bytes});
  }
  clear(c + fetched_rows * size.columns, (padded_rows - fetched_rows) * size.columns);
  clear(a + size.rows * slice_words, (padded_rows - size.rows) * slice_words);

  for (size_t p = 0; p < product.k; p += kr) {
    const size_t depth = lesser(kr, product.k - p);
    if (depth < kr) clear(a, (padded_rows + size.columns) * slice_words);
    const int8_t* const a_slice = product.a + row * product.a_stride + p;
    const int8_t* const b_panel = product.b + column * product.b_stride + p;
    move(memory, {TILEFOLD_MCU_MAIN_TO_L1, a, kr, a_slice, product.a_stride, size.rows, depth});
    move(memory, {TILEFOLD_MCU_MAIN_TO_L1, b, kr, b_panel, product.b_stride, size.columns, depth});
    for (size_t i = 0; i < padded_rows; i += mr) {
      multiply_tile(a + i * slice_words, b, c + i * size.columns, size.columns);
    }
  }
  move(memory, {TILEFOLD_MCU_L2_TO_MAIN, home, home_stride, c, c_bytes, size.rows, c_bytes});
}

tilefold_mcu_status check(const Memory& memory) {
  const uintptr_t l1 = reinterpret_cast<uintptr_t>(memory.l1);
  const uintptr_t l2 = reinterpret_cast<uintptr_t>(memory.l2);
  if (l1 == 0 || l2 == 0) return TILEFOLD_MCU_NULL_ARGUMENT;
  if (memory.l1_bytes < TILEFOLD_MCU_MIN_L1_BYTES || memory.l2_bytes < TILEFOLD_MCU_MIN_L2_BYTES)
    return TILEFOLD_MCU_SCRATCHPAD_TOO_SMALL;
  if ((l1 | l2) % sizeof(Word) != 0) return TILEFOLD_MCU_SCRATCHPAD_MISALIGNED;
  const bool overlap = l1 < l2 ? l2 - l1 < memory.l1_bytes : l1 - l2 < memory.l2_bytes;
  return overlap ? TILEFOLD_MCU_SCRATCHPADS_OVERLAP : TILEFOLD_MCU_OK;
}

tilefold_mcu_status check(const Product& product, const Memory& memory) {
  if (product.c == nullptr || (product.k != 0 && (product.a == nullptr || product.b == nullptr)))
    return TILEFOLD_MCU_NULL_ARGUMENT;
  if (product.k > TILEFOLD_MCU_MAX_K) return TILEFOLD_MCU_K_TOO_LARGE;
  if (product.a_stride < product.k || product.b_stride < product.k || product.c_stride < product.n)
    return TILEFOLD_MCU_STRIDE_TOO_SHORT;
  return check(memory);
}

}  // namespace
}  // namespace mcu
}  // namespace tilefold

tilefold_mcu_status tilefold_mcu_gemm(const tilefold_mcu_product* product,
                                      const tilefold_mcu_memory* memory) {
  using namespace tilefold::mcu;
  if (product == nullptr || memory == nullptr) return TILEFOLD_MCU_NULL_ARGUMENT;
  if (product->m == 0 || product->n == 0) return TILEFOLD_MCU_OK;
  const tilefold_mcu_status status = check(*product, *memory);
  if (status != TILEFOLD_MCU_OK) return status;

  const BlockSize block = choose_block(*product, *memory);
  for (size_t column = 0; column < product->n; column += block.columns) {
    for (size_t row = 0; row < product->m; row += block.rows) {
      multiply_block(*product, *memory, row, column,
                     {lesser(block.rows, product->m - row), lesser(block.columns, product->n - column)});
    }
  }
  return TILEFOLD_MCU_OK;
}
