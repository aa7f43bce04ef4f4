#include "gemm/epilogue.hpp"

#include "gemm/copy.hpp"

namespace tilefold {

void apply_epilogue(const KernelTable& kernels, const Epilogue& epilogue, MatrixView sums, Block output) {
  MatrixView bias{epilogue.bias, 0};
  // With one channel, vectors run along the rows instead.
  if (sums.row_stride == 1 && output.row_stride == 1 && output.columns == 1 && epilogue.residual == nullptr &&
      epilogue.activation.kind != Activation::Kind::prelu) {
    output = {output.data, output.rows, 1, output.rows};
    bias.column_stride = 0;
  }
  if (bias.data != nullptr) {
    kernels.binary(BinaryOp::add, sums, bias, output);
    sums = view_of(output);
  }
  if (epilogue.residual != nullptr) {
    const float factors[] = {1, epilogue.residual_scale};
    for (Index row = 0; row < output.rows; ++row) {
      const float* terms[] = {submatrix(sums, row, 0).data, shifted(epilogue, row, 0).residual};
      kernels.blend(terms, factors, 2, output.data + row * output.row_stride, output.columns);
    }
    sums = view_of(output);
  }
  if (epilogue.activation.kind != Activation::Kind::identity || sums.data != output.data)
    kernels.activate(epilogue.activation, sums.data, sums.row_stride, output);
}

Epilogue start_from_residual(const KernelTable& kernels, Epilogue epilogue, const Block& output) {
  for (Index row = 0; row < output.rows; ++row) {
    const float* residual = shifted(epilogue, row, 0).residual;
    kernels.blend(&residual, &epilogue.residual_scale, residual != nullptr ? 1 : 0,
                  output.data + row * output.row_stride, output.columns);
  }
  epilogue.residual = nullptr;
  return epilogue;
}

}  // namespace tilefold
