// The operators of transformers, by the file that holds them.
#pragma once

#include "ops/operators.hpp"

namespace tilefold::ops {

// attention.cpp
Operator attention, spelled_attention, tensor_scatter;
// einsum.cpp, matmul.cpp
Operator einsum, fused_gemm, fused_matmul;
// gated_activations.cpp
Operator bias_gelu, fast_gelu, quick_gelu, swiglu;
// layer_normalization.cpp
Operator layer_normalization, rms_normalization, skip_layer_normalization, skip_rms_normalization;
// rotary.cpp
Operator rotary_embedding, spelled_rotary_embedding;

}  // namespace tilefold::ops
