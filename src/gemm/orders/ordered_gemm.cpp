#include "gemm/orders/ordered_gemm.hpp"

#include <memory>

#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"
#include "gemm/long_sums.hpp"
#include "gemm/orders/b_resident.hpp"
#include "gemm/orders/c_resident.hpp"

namespace tilefold {
namespace {

using RunNest = FunctionRef<void(const GemmOperands&, float* scratch)>;

/// Scratch for each worker. A `Buffer` this large would start on a huge page, for which glibc maps fresh
/// memory on every call. Faulting that in can take longer than the product.
class Workspace {
 public:
  Workspace(int workers, Index floats)
      : stride_(round_up(floats, line)), memory_(new float[workers * stride_ + line]) {}

  [[nodiscard]] float* of(int worker) const {
    const auto past_line = reinterpret_cast<std::uintptr_t>(memory_.get()) % cache_line / sizeof(float);
    return memory_.get() + (line - past_line) + worker * stride_;
  }

 private:
  static constexpr Index line = cache_line / sizeof(float);

  Index stride_;
  std::unique_ptr<float[]> memory_;
};

void clear(const Block& block) {
  for (Index i = 0; i < block.rows; ++i) std::fill_n(block.data + i * block.row_stride, block.columns, 0.0F);
}

/// Adds a deep product to C with compensation. The nest adds a stretch of depth at a time to `parts`.
void add_deep_product(const GemmOperands& whole, const Block& parts, RunNest nest, float* scratch) {
  clear(parts);
  for_each_block({0, whole.k}, max_kc, [&](Range depth) {
    nest({submatrix(whole.a, 0, depth.begin), submatrix(whole.b, depth.begin, 0), parts, depth.size(),
          whole.alpha, 1},
         scratch);
    for (Index i = 0; i < parts.rows; ++i) {
      for (Index j = 0; j < parts.columns; ++j)
        carry(whole.c.data[i * whole.c.row_stride + j], parts.data[i * parts.row_stride + j]);
    }
  });
}

/// Each thread runs the whole nest on its own part of C, with its own packed blocks.
void share_among_threads(const Panels& panels, const GemmOperands& whole, const Threads& threads,
                         Index scratch_size, RunNest nest) {
  const Index m = whole.c.rows;
  const Index n = whole.c.columns;
  const bool deep = is_deep(whole.k);
  const Buffer parts(deep ? m * n * sizeof(float) : 0);
  const Workers workers(threads);
  const double cycles = panels.cycles(m);
  // A part packs its own rows and columns, which costs about as much as this many more columns and rows of C.
  constexpr double packing = 32;
  const Grid grid(m, n, panels.tile().nr, workers.worth_using(cycles), packing, packing);
  const Workspace workspace(grid.parts(), scratch_size);

  grid.run(workers, cycles, [&](Range rows, Range columns, int worker) {
    const GemmOperands part{submatrix(whole.a, rows.begin, 0),
                            submatrix(whole.b, 0, columns.begin),
                            part_of(whole.c, rows, columns),
                            whole.k,
                            whole.alpha,
                            whole.beta == 0 ? 0.0F : 1.0F};
    if (whole.beta != part.beta) scale_block(panels.kernels(), {&whole.beta, 0, 0}, part.c);
    if (whole.beta == 0 && (deep || whole.k == 0)) clear(part.c);
    if (deep) {
      add_deep_product(part, part_of({parts.data<float>(), n, m, n}, rows, columns), nest,
                       workspace.of(worker));
    } else if (whole.k > 0) {
      nest(part, workspace.of(worker));
    }
  });
}

}  // namespace

void multiply_in_order(const KernelTable& kernels, Residence residence, const GemmOperands& operands,
                       const Threads& threads) {
  // The nests size their blocks by the depth, and never run without any.
  const GemmShape shape{operands.c.rows, operands.c.columns, std::max<Index>(operands.k, 1)};
  if (shape.m == 0 || shape.n == 0) return;
  const Panels panels(kernels, shape.k, shape.n);
  const auto run = [&](const auto& nest) {
    share_among_threads(panels, operands, threads, nest.scratch_size(),
                        [&](const GemmOperands& part, float* scratch) { nest.run(part, scratch); });
  };
  if (residence.in_registers == GemmOperand::c) {
    const bool b_in_l3 = residence.in_l3 == GemmOperand::b;
    run(CResidentNest(panels, shape.m, b_in_l3,
                      CResidentNest::limits_for_caches(panels, b_in_l3, threads.count)));
  } else {
    const bool c_in_l3 = residence.in_l3 == GemmOperand::c;
    run(BResidentNest(kernels, shape, c_in_l3, residence.in_registers == GemmOperand::a,
                      BResidentNest::limits_for_caches(kernels, shape.k, c_in_l3, threads.count)));
  }
}

}  // namespace tilefold
