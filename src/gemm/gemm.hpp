#pragma once

#include <string>

#include "core/parallel.hpp"
#include "gemm/backend.hpp"
#include "gemm/panels.hpp"
#include "gemm/weights.hpp"

namespace tilefold {

/// C = epilogue(alpha * A * B). The epilogue's residual may be C itself.
struct GemmArgs {
  Index m = 0;
  MatrixView a{};
  MatrixView b{};  ///< unused where B is constant
  float* c = nullptr;
  Index c_stride = 0;
  float alpha = 1;
  Epilogue epilogue{};
};

/// A matrix product, prepared for its n and k. A run may have any m.
class Gemm {
 public:
  /// B comes with each run, and is packed a block at a time.
  Gemm(const Backend& backend, GemmShape shape);
  /// B is constant: element (p, j) is `b.data[p * row_stride + j * column_stride]`, times column j's scale.
  Gemm(const Backend& backend, GemmShape shape, const Weights& b, Index row_stride, Index column_stride);

  void run(const GemmArgs& args, const Workers& workers) const;
  /// Runs on the calling worker alone, for a caller that shares many small products among threads.
  void run_alone(const GemmArgs& args, float* scratch) const;

  [[nodiscard]] std::string algorithm() const;
  [[nodiscard]] std::size_t packed_bytes() const { return packed_ ? packed_->size() : 0; }
  /// For each worker.
  [[nodiscard]] std::size_t workspace_bytes() const;

 private:
  [[nodiscard]] bool try_blis(const GemmArgs& args, int threads) const;
  void run_part(const GemmArgs& args, Range rows, Range columns, float* scratch) const;

  Backend backend_;
  Panels panels_;
  PackedWeights packed_;
  /// BLIS packs B itself, and so is given a plain copy of a constant one.
  MatrixView plain_b_{};
};

}  // namespace tilefold
