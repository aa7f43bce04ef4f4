#pragma once

#include <array>
#include <memory>

#include <tilefold/tensor.hpp>

#include "core/buffer.hpp"

namespace tilefold {

/// Room for one value whose shape the plan does not know, kept so that the next run need not allocate.
class ResultBuffers {
 public:
  /// Gives `result` this type and shape, and bytes that it owns and no other tensor refers to.
  std::byte* place(Tensor& result, DataType type, const Shape& shape);
  /// Makes `result` equal the tensor. It shares bytes that have an owner, and copies others.
  void set(Tensor& result, const Tensor& tensor);
  /// Leaves each buffer to the tensors that refer to it.
  void release() { buffers_ = {}; }

 private:
  /// A buffer is free once no tensor refers to it. An output that is fed back needs a second, and so does the
  /// state of each loop around the node. Each is made when first needed.
  std::array<std::shared_ptr<const Buffer>, 4> buffers_;
};

}  // namespace tilefold
