#pragma once

#include "conv/convolution.hpp"
#include "ops/context.hpp"

namespace tilefold::ops {

/// Of a convolution of input 0 with input 1, over one or two spatial axes. Sets the output.
ConvShape read_conv_shape(OpContext& op, DataType output_type);

ImageStrides image_strides(const Value& input, const ConvShape& shape);

}  // namespace tilefold::ops
