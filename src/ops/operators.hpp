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
Operator add, cast, cast_like, div, equal, greater, greater_or_equal, less, less_or_equal, max, mean, min,
    mod, mul, pow, sub, sum, where;
// conv.cpp, pool.cpp, matmul.cpp
Operator conv, average_pool, max_pool, gemm, matmul;
// generators.cpp
Operator eye_like, one_hot, range, size, trilu;
// indexing.cpp
Operator gather_elements, gather_nd, scatter_elements, scatter_nd;
// logic.cpp
Operator bit_shift, bitwise_and, bitwise_not, bitwise_or, bitwise_xor, is_inf, is_nan, logical_and,
    logical_not, logical_or, logical_xor;
// maths.cpp
Operator acos, acosh, asin, asinh, atan, atanh, celu, cos, cosh, elu, mish, reciprocal, round, selu, shrink,
    sign, sin, sinh, softplus, softsign, swish, tan, thresholded_relu;
// batch_normalization.cpp
Operator batch_normalization;
// softmax.cpp
Operator softmax;
// pad.cpp, resize.cpp
Operator pad, resize, upsample;
// reduce.cpp
Operator global_average_pool, global_max_pool, reduce_l1, reduce_l2, reduce_log_sum, reduce_log_sum_exp,
    reduce_max, reduce_mean, reduce_min, reduce_prod, reduce_sum, reduce_sum_square;
// scans.cpp
Operator cum_prod, cum_sum, reverse_sequence;
// tensors.cpp
Operator concatenate, constant, constant_of_shape, gather, shape;
// views.cpp
Operator depth_to_space, dropout, expand, flatten, identity, reshape, slice, space_to_depth, split, squeeze,
    tile, transpose, unsqueeze;

}  // namespace tilefold::ops
