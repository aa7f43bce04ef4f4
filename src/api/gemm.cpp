#include "gemm/gemm.hpp"

#include <tilefold/kernels.hpp>

#include "api/gemm_call.hpp"
#include "api/guarded.hpp"
#include "core/error.hpp"
#include "core/platform.hpp"

namespace tilefold {
namespace {

void check_matrix(std::string_view name, const float* data, Index rows, Index columns) {
  require(checked_product({rows, columns}) == 0 || data != nullptr, "matrix ", name, " is null");
}

void check_a_and_c(GemmShape shape, MatrixView a, GemmOutput c) {
  check_matrix("A", a.data, shape.m, shape.k);
  check_matrix("C", c.data, shape.m, shape.n);
  require(shape.m <= 1 || c.row_stride >= shape.n, "the rows of C overlap: its stride is ", c.row_stride,
          " and n is ", shape.n);
}

GemmArgs gemm_args(GemmShape shape, MatrixView a, MatrixView b, GemmOutput c) {
  return {.m = shape.m,
          .a = a,
          .b = b,
          .c = c.data,
          .c_stride = c.row_stride,
          .alpha = c.alpha,
          .epilogue = {.residual = c.beta != 0 ? c.data : nullptr,
                       .residual_stride = c.row_stride,
                       .residual_scale = c.beta}};
}

}  // namespace

void check_gemm_operands(GemmShape shape, MatrixView a, MatrixView b, GemmOutput c) {
  check_matrix("B", b.data, shape.k, shape.n);
  check_a_and_c(shape, a, c);
}

Threads threads_for_one_call(const Options& options) {
  Threads threads(options);
  if (!options.pool && threads.pool) keep_while_thread_lives(threads.pool);
  return threads;
}

Result<> gemm(GemmShape shape, MatrixView a, MatrixView b, GemmOutput c, const Options& options) {
  return guarded([&] {
    check_gemm_operands(shape, a, b, c);
    const Gemm product(select_backend(options), shape);
    product.run(gemm_args(shape, a, b, c), Workers(threads_for_one_call(options), product.workspace_bytes()));
  });
}

struct PackedGemm::Impl {
  GemmShape shape;
  Gemm product;
  Workers workers;
};

PackedGemm::PackedGemm(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
PackedGemm::PackedGemm(PackedGemm&&) noexcept = default;
PackedGemm& PackedGemm::operator=(PackedGemm&&) noexcept = default;
PackedGemm::~PackedGemm() = default;

Result<PackedGemm> PackedGemm::create(GemmShape shape, MatrixView b, const Options& options) {
  return guarded([&] {
    checked_product({shape.m});
    check_matrix("B", b.data, shape.k, shape.n);
    Gemm product(select_backend(options), shape, {.data = b.data}, b.row_stride, b.column_stride);
    Workers workers(Threads{options}, product.workspace_bytes());
    return PackedGemm(std::make_unique<Impl>(Impl{shape, std::move(product), std::move(workers)}));
  });
}

Result<> PackedGemm::run(Index m, MatrixView a, GemmOutput c) {
  return guarded([&] {
    const GemmShape shape{m, impl_->shape.n, impl_->shape.k};
    check_a_and_c(shape, a, c);
    impl_->product.run(gemm_args(shape, a, {}, c), impl_->workers);
  });
}

}  // namespace tilefold
