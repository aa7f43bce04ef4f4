// The matrix product in a chosen loop order. A program that calls nothing here links none of its code.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <tilefold/export.h>
#include <tilefold/kernels.hpp>

namespace tilefold {

/// The BLIS family. XaYbZ0 keeps a block of X in the L3 cache, a block of Y in L2 and a tile of Z in
/// registers.
enum class LoopOrder : std::uint8_t { b3a2c0, a3b2c0, b3c2a0, c3b2a0, a3c2b0, c3a2b0 };

inline constexpr std::array loop_orders = {LoopOrder::b3a2c0, LoopOrder::a3b2c0, LoopOrder::b3c2a0,
                                           LoopOrder::c3b2a0, LoopOrder::a3c2b0, LoopOrder::c3a2b0};

/// Such as "B3A2C0". Empty for a value that is no order.
[[nodiscard]] TILEFOLD_API std::string_view loop_order_name(LoopOrder order);

/// Takes a name in upper or lower case.
TILEFOLD_API Result<LoopOrder> parse_loop_order(std::string_view name);

/// Gives the same result as `gemm` without an order, apart from rounding. Refuses `GemmProvider::blis`, which
/// chooses its own order.
TILEFOLD_API Result<> gemm(LoopOrder order, GemmShape shape, MatrixView a, MatrixView b, GemmOutput c,
                           const Options& options = {});

}  // namespace tilefold
