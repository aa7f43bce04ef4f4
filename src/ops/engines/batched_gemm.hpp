// The engine behind MatMul and Einsum: a batch of matrix products whose operands are read in place.
#pragma once

#include "gemm/gemm.hpp"
#include "ops/context.hpp"

namespace tilefold {

/// The strides of a view's last two axes.
MatrixView matrix_of(const View& view, const float* data = nullptr);

/// The type that all inputs share. 16-bit floats are to be computed as float32.
DataType product_type(const OpContext& op);

/// C = alpha * A * B for each index of the leading axes, which broadcast. C is planar.
class BatchedGemm {
 public:
  /// A is [..., m, k] and B is [..., k, n]. Float32 runs on the GEMM, and other types in plain loops.
  /// Only floats take `alpha`.
  BatchedGemm(const Backend& backend, DataType type, const View& a, const View& b, float alpha = 1);

  void run(const std::byte* a, const std::byte* b, std::byte* c, const Workers& workers) const;

  [[nodiscard]] KernelInfo info() const;

 private:
  /// Where the matrices of one product start.
  [[nodiscard]] std::pair<Index, Index> offsets(Index product) const;
  void run_floats(const float* a, const float* b, float* c, const Workers& workers) const;
  template <class Wide>
  void run_wide(const std::byte* a, const std::byte* b, std::byte* c, const Workers& workers) const;

  DataType type_;
  float alpha_;
  GemmShape shape_;
  MatrixView a_;
  MatrixView b_;
  View a_batch_;
  View b_batch_;
  Gemm gemm_;
};

}  // namespace tilefold
