/* An int8 matrix product for microcontrollers that have scratchpads instead of caches. It needs no heap,
 * library or operating system, and keeps no state. For C and C++. */
#ifndef TILEFOLD_MCU_H
#define TILEFOLD_MCU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The deepest product whose sums always fit in 32 bits. */
#define TILEFOLD_MCU_MAX_K 131071
#define TILEFOLD_MCU_MIN_L1_BYTES 80
#define TILEFOLD_MCU_MIN_L2_BYTES 16

/* c[i][j] = the sum over p of a[i][p] * b[j][p]. So B is stored transposed, and a layer's weights and its
 * channels-last pixels can each be either operand as they lie. Strides count elements from row to row. */
struct tilefold_mcu_product {
  size_t m, n, k;
  const int8_t* a;
  size_t a_stride;
  const int8_t* b;
  size_t b_stride;
  int32_t* c;
  size_t c_stride;
  int accumulate; /* if not 0, the sums are added to what C holds, such as a bias, modulo 2^32 */
};

enum tilefold_mcu_route { TILEFOLD_MCU_MAIN_TO_L1, TILEFOLD_MCU_MAIN_TO_L2, TILEFOLD_MCU_L2_TO_MAIN };

/* A two-dimensional copy, which is never empty. Strides count bytes. */
struct tilefold_mcu_transfer {
  enum tilefold_mcu_route route;
  void* to;
  size_t to_stride;
  const void* from;
  size_t from_stride;
  size_t rows;
  size_t row_bytes;
};

/* The scratchpads are aligned to four bytes, and overlap neither each other nor an operand. */
struct tilefold_mcu_memory {
  void* l1; /* for slices of A and B */
  size_t l1_bytes;
  void* l2; /* for a block of C */
  size_t l2_bytes;
  /* Returns when the data has arrived. Nothing else touches A, B or C, so they may lie where the core cannot
   * reach. If it is null, the core copies. */
  void (*copy)(const struct tilefold_mcu_transfer* transfer, void* context);
  void* context;
};

enum tilefold_mcu_status {
  TILEFOLD_MCU_OK,
  TILEFOLD_MCU_NULL_ARGUMENT,
  TILEFOLD_MCU_STRIDE_TOO_SHORT,
  TILEFOLD_MCU_K_TOO_LARGE,
  TILEFOLD_MCU_SCRATCHPAD_TOO_SMALL,
  TILEFOLD_MCU_SCRATCHPAD_MISALIGNED,
  TILEFOLD_MCU_SCRATCHPADS_OVERLAP
};

/* Writes nothing unless it returns TILEFOLD_MCU_OK. */
enum tilefold_mcu_status tilefold_mcu_gemm(const struct tilefold_mcu_product* product,
                                           const struct tilefold_mcu_memory* memory);

#ifdef __cplusplus
}
#endif

#endif
