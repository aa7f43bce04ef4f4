// Each entry of the kernel table alone, on one thread.
#include "harness.hpp"
#include "microkernels/dispatch.hpp"
#include "suites.hpp"
#include "workloads/kernel_cases.hpp"

namespace tilefold::bench {

void add_kernel_benchmarks(const Options& options) {
  const KernelTable& table = select_kernels(options.isa);
  for (const KernelCase& kernel : kernel_cases(table)) {
    add("kernel/" + kernel.name, [kernel, &table](State& state) {
      const KernelOperands operands;
      const double seconds =
          time_in_batches(state, [&](int times) { kernel.repeat(table, operands, times); });
      if (kernel.streams) {
        report_bytes(state, kernel.amount, seconds);
      } else {
        report_flops(state, {.threads = 1, .isa = table.isa}, kernel.amount, seconds);
      }
    });
  }
}

}  // namespace tilefold::bench
