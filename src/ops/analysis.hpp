// The operators of detection, signal processing and statistics, by the file that holds them.
#pragma once

#include "ops/operators.hpp"

namespace tilefold::ops {

// determinant.cpp, suppression.cpp, grid_sample.cpp, regions.cpp
Operator det, non_max_suppression, affine_grid, grid_sample, max_roi_pool, roi_align;
// group_norm.cpp, rescaling.cpp
Operator group_normalization, instance_normalization, lp_normalization, lrn, mean_variance_normalization;
// linear_state.cpp
Operator causal_conv_with_state, linear_attention;
// logic.cpp, pad.cpp
Operator bit_cast, center_crop_pad;
// losses.cpp
Operator log_softmax, negative_log_likelihood_loss, softmax_cross_entropy_loss;
// pool.cpp, unpool.cpp
Operator global_lp_pool, lp_pool, col2im, max_unpool;
// ranking.cpp
Operator arg_max, arg_min, compress, hardmax, non_zero, top_k, unique;
// signals.cpp
Operator blackman_window, dft, hamming_window, hann_window, mel_weight_matrix, stft;

}  // namespace tilefold::ops
