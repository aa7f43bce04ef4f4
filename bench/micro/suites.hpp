// Each function registers one family of benchmarks. `options.threads` is not 0.
#pragma once

#include <tilefold/options.hpp>

#include "workloads/networks.hpp"

namespace tilefold::bench {

void add_machine_benchmarks(const Options& options);
void add_kernel_benchmarks(const Options& options);
void add_gemm_benchmarks(const Options& options);
void add_low_bit_benchmarks(const Options& options);
void add_conv_benchmarks(const Options& options, const Network& network);
void add_integer_benchmarks(const Options& options);
void add_denormal_benchmarks(const Options& options);
void add_error_benchmarks(const Options& options);

}  // namespace tilefold::bench
