#include "workloads/ceilings.hpp"

#include <algorithm>
#include <cstring>

#include "workloads/operands.hpp"

namespace tilefold::bench {
namespace {

/// Repeated, this byte makes a normal number in float16 and in float32.
constexpr int filler = 0x3c;

/// Each worker touches its own pages first, so that they lie near its core.
void fill_scratch(const Workers& workers) {
  workers.run(workers.count(),
              [&](int worker) { std::memset(workers.scratch(worker), filler, workers.scratch_bytes()); });
}

/// Two tiles high, one wide, and deep enough for B to take half of a small L1 cache.
GemmShape peak_shape(Tile tile, Index element_bytes) {
  constexpr Index b_bytes = 16 << 10;
  return {2 * tile.mr, tile.nr, std::clamp<Index>(b_bytes / (tile.nr * element_bytes) / 32 * 32, 32, 512)};
}

const IntegerKernel& fastest_integer_kernel(const KernelTable& kernels) {
  return kernels.saturating.multiply != nullptr ? kernels.saturating : kernels.integer;
}

}  // namespace

double run_peak(const KernelTable& kernels, const Workers& workers, Index rounds) {
  double each = 0;
  workers.run(workers.count(), [&](int worker) {
    const double flops = kernels.peak(rounds);
    if (worker == 0) each = flops;
  });
  return each * workers.count();
}

// No element of A or B takes more than two bytes, and none of C more than four.
TilePeak::TilePeak(const KernelTable& kernels, DataType type, int threads)
    : kernels_(kernels),
      integer_(type == DataType::int8 ? &fastest_integer_kernel(kernels) : nullptr),
      shape_(integer_ != nullptr ? peak_shape(integer_->tile, 1) : peak_shape(kernels.half.gemm[0].tile, 2)),
      a_bytes_(2 * shape_.m * shape_.k),
      b_bytes_(2 * shape_.k * shape_.n),
      zeros_(static_cast<std::size_t>(shape_.n)),
      workers_(threads, static_cast<std::size_t>(a_bytes_ + b_bytes_ + 4 * shape_.m * shape_.n)) {
  for (Index row = 0; row < shape_.m; ++row) rows_.push_back(row * shape_.k);
  fill_scratch(workers_);
}

double TilePeak::run(double operations) const {
  const auto each = static_cast<double>(2 * shape_.m * shape_.n * shape_.k);
  const Index calls = 1 + static_cast<Index>(operations / each);
  workers_.run(workers_.count(), [&](int worker) {
    integer_ != nullptr ? multiply_integers(worker, calls) : multiply_halves(worker, calls);
  });
  return each * static_cast<double>(calls) * workers_.count();
}

void TilePeak::multiply_halves(int worker, Index calls) const {
  const GemmKernelOf<Half>& kernel = kernels_.half.gemm[0];
  const bool on_a55 = current_core_kind() == CoreKind::cortex_a55 && kernel.multiply_on_a55 != nullptr;
  const auto multiply = on_a55 ? kernel.multiply_on_a55 : kernel.multiply;
  Half* a = workers_.scratch<Half>(worker);
  const GemmBlockOf<Half> block{.m = shape_.m,
                                .n = shape_.n,
                                .k = shape_.k,
                                .a = a,
                                .a_stride = shape_.k,
                                .b = a + a_bytes_ / 2,
                                .c = a + (a_bytes_ + b_bytes_) / 2,
                                .c_stride = shape_.n,
                                .b_stationary = true};
  for (Index call = 0; call < calls; ++call) multiply(block);
}

void TilePeak::multiply_integers(int worker, Index calls) const {
  const auto multiply = integer_->multiply_paired != nullptr ? integer_->multiply_paired : integer_->multiply;
  const Index tap = 0;
  const IntegerBlock block{.m = shape_.m,
                           .n = shape_.n,
                           .a = workers_.scratch<std::byte>(worker),
                           .rows = rows_.data(),
                           .taps = &tap,
                           .tap_count = 1,
                           .steps = shape_.k / integer_->group,
                           .b = workers_.scratch<std::int8_t>(worker) + a_bytes_,
                           .start = zeros_.data(),
                           .sums = workers_.scratch<std::int32_t>(worker) + (a_bytes_ + b_bytes_) / 4};
  for (Index call = 0; call < calls; ++call) multiply(block);
}

std::vector<MemoryLevel> memory_levels(const Cpu& cpu, int threads, Index most_bytes) {
  constexpr Index page = 4096;
  // Small boards often do not report their caches, so memory is never measured on less than this.
  constexpr Index least_memory = 64 << 20;
  const auto share = [&](Index bytes) {
    return ceil_div(std::min(bytes, most_bytes) / threads, page) * page;
  };
  // A cache is measured on half its size, which leaves room for all else. Data counts as beyond a cache if
  // it is twice that cache's size, and as in memory if it is three times all of them.
  constexpr Index beyond_cache = 2;
  constexpr Index beyond_all = 3;
  // Data of this many times a cache's size hardly ever hits it, so more would only take longer.
  constexpr Index ample = 8;
  const Index caches = threads * cpu.l2.bytes + cpu.l3.bytes;
  const Index in_l2 = cpu.l2.bytes / 2;
  const Index in_l3 = std::min(share(cpu.l3.bytes / 2), ample * cpu.l2.bytes);
  const Index in_memory = share(std::max(ample * std::min(caches, most_bytes / ample), least_memory));
  return {{"L1", cpu.l1.bytes / 2, true},
          {"L2", in_l2, in_l2 >= beyond_cache * cpu.l1.bytes},
          {"L3", in_l3, cpu.l3.bytes > cpu.whole_l2_bytes && in_l3 >= beyond_cache * cpu.l2.bytes},
          {"memory", in_memory, in_memory * threads / beyond_all >= caches}};
}

Streams::Streams(const KernelTable& kernels, int threads, Index bytes, Index least_traffic)
    : kernels_(kernels),
      count_(bytes / Index{sizeof(float)}),
      laps_(ceil_div(least_traffic, bytes)),
      workers_(threads, static_cast<std::size_t>(bytes)) {
  fill_scratch(workers_);
}

void Streams::read(Loop loop) const {
  workers_.run(workers_.count(), [&](int worker) {
    const float* data = workers_.scratch(worker);
    for (Index lap = 0; lap < laps_; ++lap) {
      if (loop == Loop::kernels) {
        keep(kernels_.sum(data, count_));
      } else {
        // The search finds nothing, and is the C library's fastest loop that only reads.
        keep(std::memchr(data, filler + 1, static_cast<std::size_t>(count_) * sizeof(float)));
      }
    }
  });
}

void Streams::copy(Loop loop) const {
  const Index half = count_ / 2;
  workers_.run(workers_.count(), [&](int worker) {
    float* data = workers_.scratch(worker);
    for (Index lap = 0; lap < laps_; ++lap) {
      if (loop == Loop::kernels) {
        // The table has no plain copy. This clamp changes none of the values.
        kernels_.activate({Activation::Kind::clamp, 0, 1}, data, half, {data + half, half, 1, half});
      } else {
        std::copy_n(data, half, data + half);
      }
      keep(data);
    }
  });
}

double Streams::traffic() const {
  return static_cast<double>(count_ * laps_) * sizeof(float) * workers_.count();
}

}  // namespace tilefold::bench
