#pragma once

#include <cstddef>
#include <string>

#include "core/parallel.hpp"
#include "core/shared_function.hpp"
#include "gemm/low_bit_weights.hpp"
#include "gemm/weights.hpp"
#include "microkernels/table.hpp"

namespace tilefold {

/// With more rows, expanding each weight once pays for storing it.
inline constexpr Index most_rows_in_registers = 16;

/// A product of floats with weights that stay low-bit in memory, by whichever method suits.
struct LowBitProduct {
  /// A and C are dense, with the rows that were planned for.
  SharedFunction<void(const float* a, float* c, const Epilogue&, const Workers&)> run;
  std::string algorithm;
  std::size_t packed_bytes = 0;
  std::size_t workspace_bytes = 0;  ///< for each worker
};

/// Rounds A to int8 if that is allowed and the kernels can. The other arguments are `LowBitGemm`'s. What `b`
/// points to is read only after `check`, which may set those pointers; but those to zero points must already
/// be null or not, as they will be then.
LowBitProduct make_low_bit_product(
    const KernelTable& kernels, GemmShape shape, const LowBitWeights& b, bool allows_int8,
    const Weights& shared = {}, const std::string& origin = {}, FunctionRef<void()> check = [] {});

}  // namespace tilefold
