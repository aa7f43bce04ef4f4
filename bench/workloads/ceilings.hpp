// The two ceilings of a roofline: arithmetic and bandwidth.
#pragma once

#include <cstdint>
#include <vector>

#include "core/cpu.hpp"
#include "core/parallel.hpp"
#include "microkernels/table.hpp"

namespace tilefold::bench {

/// Runs `rounds` of independent multiply-adds in registers on every worker, and returns the flops.
double run_peak(const KernelTable& kernels, const Workers& workers, Index rounds = 200'000);

/// The peak in float16 or int8, which have no kernel that works in registers alone. It runs their fastest
/// micro-kernel on operands in the L1 cache.
class TilePeak {
 public:
  TilePeak(const KernelTable& kernels, DataType type, int threads);

  /// Makes enough calls on every worker for about so many operations each, and returns the total.
  double run(double operations) const;

 private:
  void multiply_halves(int worker, Index calls) const;
  void multiply_integers(int worker, Index calls) const;

  const KernelTable& kernels_;
  const IntegerKernel* integer_;  ///< null for float16
  GemmShape shape_;
  Index a_bytes_;
  Index b_bytes_;
  std::vector<Index> rows_;
  std::vector<std::int32_t> zeros_;
  Workers workers_;
};

struct MemoryLevel {
  const char* name;
  Index bytes;  ///< for each thread
  /// False if those bytes would largely stay in a nearer cache, as where the CPU has no L3.
  bool distinct;
};

/// L1, L2, L3 and memory. The threads together take no more than `most_bytes`.
std::vector<MemoryLevel> memory_levels(const Cpu& cpu, int threads, Index most_bytes = Index{1} << 30);

/// Each thread has `bytes` of its own, and goes over them until it has moved `least_traffic`.
class Streams {
 public:
  /// Neither is the faster everywhere. A C library may lack vector code, or may bypass the caches.
  enum class Loop : std::uint8_t { c_library, kernels };

  Streams(const KernelTable& kernels, int threads, Index bytes, Index least_traffic = 16 << 20);

  void read(Loop loop) const;
  /// From one half to the other.
  void copy(Loop loop) const;
  /// The bytes that either call reads and writes.
  [[nodiscard]] double traffic() const;

 private:
  const KernelTable& kernels_;
  Index count_;  ///< of floats
  Index laps_;
  Workers workers_;
};

}  // namespace tilefold::bench
