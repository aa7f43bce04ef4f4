#include "gemm/low_bit_product.hpp"

#include "core/build.hpp"
#include "gemm/low_bit_dots.hpp"
#include "gemm/low_bit_gemm.hpp"

namespace tilefold {

LowBitProduct make_low_bit_product(const KernelTable& kernels, GemmShape shape, const LowBitWeights& b,
                                   bool allows_int8, const Weights& shared, const std::string& origin,
                                   FunctionRef<void()> check) {
  const auto product_of = [](const auto& method) -> LowBitProduct {
    return {[method](const float* a, float* c, const Epilogue& epilogue, const Workers& workers) {
              method.run(a, c, epilogue, workers);
            },
            method.algorithm(), method.packed_bytes(), method.workspace_bytes()};
  };
  if (has_compression && allows_int8 && LowBitDots::takes(kernels, b))
    return product_of(LowBitDots(kernels, shape, b, shared, origin, check));
  return product_of(LowBitGemm(kernels, shape, b, shared, origin, check));
}

}  // namespace tilefold
