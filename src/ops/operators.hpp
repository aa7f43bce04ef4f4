// One function for each operator, by the file that holds it. The table in registry.cpp lists them.
#pragma once

#include "ops/context.hpp"

namespace tilefold::ops {

/// Reads the attributes, checks the inputs and sets the outputs. Unless only shapes are wanted, it then
/// returns the kernel, which is empty if there is nothing to do. It is never asked for a kernel for empty
/// outputs.
using Operator = Kernel(OpContext& op);

// activations.cpp
Operator abs, ceil, clip, erf, exp, floor, gelu, hard_sigmoid, hard_swish, leaky_relu, log, neg, prelu, relu,
    sigmoid, sqrt, tanh;
// arithmetic.cpp
Operator add, cast, div, equal, greater, less, max, min, mul, pow, sub, sum, where;
// conv.cpp, pool.cpp, matmul.cpp
Operator conv, average_pool, max_pool, gemm, matmul;
// normalization.cpp
Operator batch_normalization, softmax;
// pad.cpp, resize.cpp
Operator pad, resize, upsample;
// reduce.cpp
Operator global_average_pool, global_max_pool, reduce_max, reduce_mean, reduce_min, reduce_sum;
// tensors.cpp
Operator concatenate, constant, constant_of_shape, gather, shape;
// views.cpp
Operator depth_to_space, dropout, expand, flatten, identity, reshape, slice, space_to_depth, split, squeeze,
    tile, transpose, unsqueeze;

}  // namespace tilefold::ops
