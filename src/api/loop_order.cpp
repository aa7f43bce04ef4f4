#include <algorithm>

#include <tilefold/loop_order.hpp>

#include "api/gemm_call.hpp"
#include "api/guarded.hpp"
#include "gemm/orders/ordered_gemm.hpp"
#include "microkernels/dispatch.hpp"

namespace tilefold {
namespace {

/// In the order of the enumerators.
constexpr std::string_view order_names[] = {"B3A2C0", "A3B2C0", "B3C2A0", "C3B2A0", "A3C2B0", "C3A2B0"};

/// XaYbZ0 keeps X in L3 and Z in registers.
constexpr Residence residence_of(std::string_view name) {
  return {static_cast<GemmOperand>(name[0] - 'A'), static_cast<GemmOperand>(name[4] - 'A')};
}
static_assert(residence_of("C3A2B0").in_l3 == GemmOperand::c &&
              residence_of("C3A2B0").in_registers == GemmOperand::b);

#ifdef TILEFOLD_WITHOUT_LOOP_ORDERS
constexpr bool has_loop_orders = false;
#else
constexpr bool has_loop_orders = true;
#endif

char upper_case(char letter) {
  return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

}  // namespace

std::string_view loop_order_name(LoopOrder order) {
  const auto index = static_cast<std::size_t>(order);
  return index < loop_orders.size() ? order_names[index] : "";
}

Result<LoopOrder> parse_loop_order(std::string_view name) {
  return guarded([&] {
    for (const LoopOrder order : loop_orders) {
      if (std::ranges::equal(name, loop_order_name(order), {}, upper_case)) return order;
    }
    fail(quote(name), " is not a loop order: B3A2C0, A3B2C0, B3C2A0, C3B2A0, A3C2B0 or C3A2B0");
  });
}

Result<> gemm(LoopOrder order, GemmShape shape, MatrixView a, MatrixView b, GemmOutput c,
              const Options& options) {
  return guarded([&] {
    const auto index = static_cast<std::size_t>(order);
    require(index < loop_orders.size(), "there is no loop order ", index);
    require(options.gemm != GemmProvider::blis, "BLIS chooses its own loop order, and cannot be given one");
    check_gemm_operands(shape, a, b, c);
    if constexpr (has_loop_orders) {
      const KernelTable& kernels = select_kernels(options.isa);
      multiply_in_order(kernels, residence_of(order_names[index]),
                        {a, b, {c.data, c.row_stride, shape.m, shape.n}, shape.k, c.alpha, c.beta},
                        threads_for_one_call(options));
    } else {
      fail(ErrorCode::unsupported,
           "this build has no loop orders; configure it with -DTILEFOLD_LOOP_ORDERS=ON");
    }
  });
}

}  // namespace tilefold
