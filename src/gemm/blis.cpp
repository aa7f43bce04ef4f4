#include "gemm/blis.hpp"

#include "gemm/copy.hpp"
#include "gemm/epilogue.hpp"

#ifdef TILEFOLD_HAS_BLIS
#include <blis.h>

namespace tilefold {
namespace {

/// BLIS aborts on strides that overlap or are zero, even along an axis that has one element.
struct BlisMatrix {
  float* data;
  inc_t row_stride;
  inc_t column_stride;

  BlisMatrix(MatrixView view, Index rows, Index columns)
      : data(const_cast<float*>(view.data)),
        row_stride(rows > 1 ? view.row_stride : std::max<Index>(columns * view.column_stride, 1)),
        column_stride(columns > 1 ? view.column_stride : 1) {}
};

}  // namespace

bool has_blis() { return true; }

void blis_gemm(const KernelTable& kernels, const GemmArgs& args, Index n, Index k, int threads) {
  const Block output{args.c, args.c_stride, args.m, n};
  const bool accumulates = args.epilogue.residual != nullptr;
  const Epilogue rest = accumulates ? start_from_residual(kernels, args.epilogue, output) : args.epilogue;

  float alpha = args.alpha;
  float beta = accumulates ? 1 : 0;
  const BlisMatrix a(args.a, args.m, k);
  const BlisMatrix b(args.b, k, n);
  const BlisMatrix c(view_of(output), args.m, n);
  // Since BLIS 1.0, a blank runtime has no threading model, and so would ignore the number of threads.
  rntm_t runtime;
  bli_rntm_init_from_global(&runtime);
  bli_rntm_set_num_threads(threads, &runtime);
  // BLIS 0.9's kernels for small matrices read past C where n is ragged, and past A where B is transposed.
  if (n % 4 != 0 || a.column_stride != 1 || b.column_stride != 1) bli_rntm_disable_l3_sup(&runtime);
  if (args.m == 1) {
    bli_sgemv_ex(BLIS_TRANSPOSE, BLIS_NO_CONJUGATE, k, n, &alpha, b.data, b.row_stride, b.column_stride,
                 a.data, a.column_stride, &beta, c.data, 1, nullptr, &runtime);
  } else {
    bli_sgemm_ex(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, args.m, n, k, &alpha, a.data, a.row_stride,
                 a.column_stride, b.data, b.row_stride, b.column_stride, &beta, c.data, c.row_stride,
                 c.column_stride, nullptr, &runtime);
  }
  apply_epilogue(kernels, rest, view_of(output), output);
}

}  // namespace tilefold

#else

namespace tilefold {

bool has_blis() { return false; }

void blis_gemm(const KernelTable& /*kernels*/, const GemmArgs& /*args*/, Index /*n*/, Index /*k*/,
               int /*threads*/) {}

}  // namespace tilefold

#endif
