#pragma once

#include "onnx/tensor_reader.hpp"

namespace tilefold {

/// Reads a SparseTensorProto as a dense tensor.
NamedTensor read_sparse(TensorReader& tensors, Message message);

}  // namespace tilefold
