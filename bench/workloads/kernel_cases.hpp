// The entries of the kernel table, each with operands that stay in the nearest caches.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "workloads/operands.hpp"

namespace tilefold::bench {

/// Three arrays, each large enough for any kernel here.
struct KernelOperands {
  static constexpr Index count = 1 << 16;
  Floats storage{3 * count + 1024};
  // Staggered, so that the same index does not fall into the same cache set.
  float* a = storage.data();
  float* b = a + count + 336;
  float* c = b + count + 336;
};

struct KernelCase {
  using Call = std::function<void(const KernelTable&, const KernelOperands&)>;

  std::string name;
  bool streams = false;
  double amount = 0;  ///< of one call: the bytes read and written if it streams, and otherwise the flops
  Call call;

  void repeat(const KernelTable& table, const KernelOperands& operands, int times) const;
};

std::vector<KernelCase> kernel_cases(const KernelTable& kernels);

}  // namespace tilefold::bench
