// The microcontroller GEMM against plain loops. Freestanding, so that the host and bare metal run the same.
#include "tilefold_mcu.h"

/// Each platform supplies this.
extern "C" int puts(const char* line);

namespace {

using Product = tilefold_mcu_product;
using Memory = tilefold_mcu_memory;
using Transfer = tilefold_mcu_transfer;

int failures = 0;

void expect(bool holds, const char* what) {
  if (!holds && ++failures <= 10) puts(what);
}

size_t random_below(size_t bound) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (state >> 8) % bound;
}

struct Operands {
  int8_t a[TILEFOLD_MCU_MAX_K];
  int8_t b[TILEFOLD_MCU_MAX_K];
  int32_t c[256 * 256];
};

/// `unreachable` stands for addresses that only the DMA engine can follow, to `operands`. It stays all zeros.
Operands operands, unreachable;
int32_t expected[256 * 256];

constexpr uint32_t junk = 0xa5c3e187;
uint32_t l1[16 * 1024 / 4], l2[512 * 1024 / 4];

struct Dma {
  const Memory* memory;
  size_t moved_bytes;
};

/// Where a span lies in `area`, which must hold all of it.
size_t offset_in(const void* area, size_t area_bytes, const void* start, size_t stride,
                 const Transfer& span) {
  const size_t offset = reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(area);
  const bool inside = offset < area_bytes && offset + (span.rows - 1) * stride + span.row_bytes <= area_bytes;
  expect(inside && span.rows > 0 && span.row_bytes > 0, "a transfer is empty, or is off its route");
  return inside ? offset : 0;
}

void copy_by_dma(const Transfer* transfer, void* context) {
  Dma& dma = *static_cast<Dma*>(context);
  const bool inward = transfer->route != TILEFOLD_MCU_L2_TO_MAIN;
  const bool to_l1 = transfer->route == TILEFOLD_MCU_MAIN_TO_L1;
  const size_t near_stride = inward ? transfer->to_stride : transfer->from_stride;
  const size_t far_stride = inward ? transfer->from_stride : transfer->to_stride;
  auto* near = static_cast<char*>(to_l1 ? dma.memory->l1 : dma.memory->l2);
  near += offset_in(near, to_l1 ? dma.memory->l1_bytes : dma.memory->l2_bytes,
                    inward ? transfer->to : transfer->from, near_stride, *transfer);
  auto* far = reinterpret_cast<char*>(&operands);
  far += offset_in(&unreachable, sizeof unreachable, inward ? transfer->from : transfer->to, far_stride,
                   *transfer);
  for (size_t row = 0; row < transfer->rows; ++row, near += near_stride, far += far_stride) {
    for (size_t i = 0; i < transfer->row_bytes; ++i) (inward ? near : far)[i] = (inward ? far : near)[i];
  }
  dma.moved_bytes += transfer->rows * transfer->row_bytes;
}

Product product_of(size_t m, size_t n, size_t k, Operands& where = operands, size_t slack = 0) {
  return {m, n, k, where.a + slack, k + slack, where.b + slack, k + 2 * slack, where.c, n + slack, 0};
}

void test_random_product() {
  const size_t m = random_below(30), n = random_below(30), k = random_below(70), slack = random_below(4);
  const bool by_dma = random_below(2) == 0;
  Product product = product_of(m, n, k, by_dma ? unreachable : operands, slack);
  product.accumulate = static_cast<int>(random_below(2));
  const size_t c_count = (m + 4) * product.c_stride;
  for (size_t i = 0; i < 30 * 80; ++i) {
    operands.a[i] = static_cast<int8_t>(random_below(256));
    operands.b[i] = static_cast<int8_t>(random_below(256));
  }
  for (size_t i = 0; i < c_count; ++i)
    expected[i] = operands.c[i] = static_cast<int32_t>(random_below(999)) - 500;
  for (size_t i = 0; i < m; ++i) {
    for (size_t j = 0; j < n; ++j) {
      int32_t& sum = expected[i * product.c_stride + j];
      if (product.accumulate == 0) sum = 0;
      for (size_t p = slack; p < slack + k; ++p)
        sum += operands.a[i * product.a_stride + p] * operands.b[j * product.b_stride + p];
    }
  }

  // From the least that is allowed to more than the product needs.
  constexpr size_t watched_words = 2048;
  for (size_t i = 0; i < watched_words; ++i) l1[i] = l2[i] = junk;
  const size_t l1_bytes = TILEFOLD_MCU_MIN_L1_BYTES + random_below(size_t{1} << random_below(12));
  const size_t l2_bytes = TILEFOLD_MCU_MIN_L2_BYTES + random_below(size_t{1} << random_below(13));
  Dma dma{};
  const Memory memory{l1 + 1, l1_bytes, l2 + 1, l2_bytes, by_dma ? copy_by_dma : nullptr, &dma};
  dma.memory = &memory;

  expect(tilefold_mcu_gemm(&product, &memory) == TILEFOLD_MCU_OK, "a sound product is refused");
  for (size_t i = 0; i < c_count; ++i) {
    expect(operands.c[i] == expected[i], "a sum is wrong, or a gap in C is written");
    expect(unreachable.c[i] == 0, "C is written without the hook");
  }
  for (size_t i = 0; i < watched_words; ++i) {
    expect(l1[i] == junk || (i >= 1 && i <= l1_bytes / 4), "memory beside L1 is written");
    expect(l2[i] == junk || (i >= 1 && i <= l2_bytes / 4), "memory beside L2 is written");
  }
}

constexpr Memory roomy{l1, sizeof l1, l2, sizeof l2, nullptr, nullptr};

void test_deepest_sum(int8_t a, int8_t b) {
  for (size_t p = 0; p < TILEFOLD_MCU_MAX_K; ++p) {
    operands.a[p] = a;
    operands.b[p] = b;
  }
  const Product product = product_of(1, 1, TILEFOLD_MCU_MAX_K);
  expect(tilefold_mcu_gemm(&product, &roomy) == TILEFOLD_MCU_OK &&
             operands.c[0] == int64_t{a * b} * TILEFOLD_MCU_MAX_K,
         "a deep sum saturates");
}

void test_traffic(size_t m, size_t n, size_t k) {
  Dma dma{};
  const Memory memory{l1, sizeof l1, l2, sizeof l2, copy_by_dma, &dma};
  dma.memory = &memory;
  const Product product = product_of(m, n, k, unreachable);
  expect(
      tilefold_mcu_gemm(&product, &memory) == TILEFOLD_MCU_OK && dma.moved_bytes == (m + n) * k + 4 * m * n,
      "an operand moves more than once, though the scratchpads hold the whole block");
}

template <class Spoil>
void test_refusal(tilefold_mcu_status status, const Spoil& spoil) {
  Product product = product_of(2, 3, 5);
  Memory memory{l1, 128, l2, 128, nullptr, nullptr};
  spoil(product, memory);
  operands.c[0] = 1 << 30;
  expect(tilefold_mcu_gemm(&product, &memory) == status, "a bad argument gets the wrong status");
  expect(operands.c[0] == 1 << 30, "a refused product is written");
}

void test_refusals() {
  const Product product = product_of(1, 1, 1);
  expect(tilefold_mcu_gemm(nullptr, &roomy) == TILEFOLD_MCU_NULL_ARGUMENT &&
             tilefold_mcu_gemm(&product, nullptr) == TILEFOLD_MCU_NULL_ARGUMENT,
         "a null argument is taken");
  test_refusal(TILEFOLD_MCU_NULL_ARGUMENT, [](Product& p, Memory&) { p.a = nullptr; });
  test_refusal(TILEFOLD_MCU_NULL_ARGUMENT, [](Product& p, Memory&) { p.b = nullptr; });
  test_refusal(TILEFOLD_MCU_NULL_ARGUMENT, [](Product& p, Memory&) { p.c = nullptr; });
  test_refusal(TILEFOLD_MCU_NULL_ARGUMENT, [](Product&, Memory& m) { m.l2 = nullptr; });
  test_refusal(TILEFOLD_MCU_STRIDE_TOO_SHORT, [](Product& p, Memory&) { --p.a_stride; });
  test_refusal(TILEFOLD_MCU_STRIDE_TOO_SHORT, [](Product& p, Memory&) { --p.b_stride; });
  test_refusal(TILEFOLD_MCU_STRIDE_TOO_SHORT, [](Product& p, Memory&) { --p.c_stride; });
  test_refusal(TILEFOLD_MCU_K_TOO_LARGE, [](Product& p, Memory&) { p.k = TILEFOLD_MCU_MAX_K + 1; });
  test_refusal(TILEFOLD_MCU_SCRATCHPAD_TOO_SMALL, [](Product&, Memory& m) { m.l1_bytes = 79; });
  test_refusal(TILEFOLD_MCU_SCRATCHPAD_TOO_SMALL, [](Product&, Memory& m) { m.l2_bytes = 15; });
  test_refusal(TILEFOLD_MCU_SCRATCHPAD_MISALIGNED, [](Product&, Memory& m) { m.l1 = operands.a + 2; });
  test_refusal(TILEFOLD_MCU_SCRATCHPADS_OVERLAP, [](Product&, Memory& m) { m.l2 = l1 + 31; });
  test_refusal(TILEFOLD_MCU_SCRATCHPADS_OVERLAP, [](Product&, Memory& m) { m.l1 = l2 + 31; });
}

}  // namespace

/// Returns the exit status.
extern "C" int run_checks() {
  for (int trial = 0; trial < 400; ++trial) test_random_product();
  test_deepest_sum(-128, -128);
  test_deepest_sum(-128, 127);
  test_traffic(256, 256, 20);
  test_traffic(1000, 1, 40);
  test_traffic(1, 1000, 40);
  test_refusals();
  puts(failures == 0 ? "passed" : "FAILED");
  return failures == 0 ? 0 : 1;
}
