// Every convolution algorithm. Each function returns null for a problem to which its algorithm does not
// apply.
#pragma once

#include <memory>

#include "conv/convolution.hpp"
#include "gemm/backend.hpp"

namespace tilefold {

std::unique_ptr<Convolution> make_depthwise(const KernelTable& kernels, const ConvProblem& problem);
std::unique_ptr<Convolution> make_direct(const KernelTable& kernels, const ConvProblem& problem);
std::unique_ptr<Convolution> make_banded(const KernelTable& kernels, const ConvProblem& problem);
std::unique_ptr<Convolution> make_grouped(const KernelTable& kernels, const ConvProblem& problem);
std::unique_ptr<Convolution> make_gated(const KernelTable& kernels, const ConvProblem& problem);
/// Applies to every problem.
std::unique_ptr<Convolution> make_im2col(const KernelTable& kernels, const ConvProblem& problem);
/// Applies to every problem.
std::unique_ptr<Convolution> make_blis_im2col(const Backend& backend, const ConvProblem& problem);
/// `variant` indexes `winograd_variants`.
std::unique_ptr<Convolution> make_winograd(const KernelTable& kernels, const ConvProblem& problem,
                                           int variant);

/// These two are fast paths.
std::unique_ptr<Convolution> make_row_winograd(const KernelTable& kernels, const ConvProblem& problem);
std::unique_ptr<Convolution> make_planar(const KernelTable& kernels, const ConvProblem& problem);

/// The algorithm that suits a problem with an 8-bit input. Throws if the shape is not valid.
std::unique_ptr<Convolution> make_integer_convolution(const KernelTable& kernels, const ConvProblem& problem);
/// Sets what an 8-bit problem says of its weights.
void set_weight_traits(ConvProblem& problem, const KernelTable& kernels, const Weights& weights);
/// A 3-D filter has several `slices` of that shape.
bool has_small_weights(const KernelTable& kernels, const Weights& weights, const ConvShape& shape,
                       Index slices = 1);
std::unique_ptr<Convolution> make_byte_depthwise(const KernelTable& kernels, const ConvProblem& problem);
std::unique_ptr<Convolution> make_integer_depthwise(const KernelTable& kernels, const ConvProblem& problem);

}  // namespace tilefold
