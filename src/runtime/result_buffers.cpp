#include "runtime/result_buffers.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/error.hpp"
#include "core/ranges.hpp"
#include "graph/containers.hpp"
#include "graph/view.hpp"

namespace tilefold {

std::byte* ResultBuffers::place(Tensor& result, DataType type, const Shape& shape) {
  result.point_at({});
  require(shape.size() <= max_rank, ErrorCode::over_limit, "a tensor has ", shape.size(),
          " axes, and the limit is ", max_rank);
  const auto size =
      static_cast<std::size_t>(checked_product({checked_product(shape), static_cast<Index>(size_of(type))}));
  const auto free =
      std::ranges::find_if(buffers_, [](const auto& buffer) { return buffer.use_count() <= 1; });
  std::shared_ptr<const Buffer>& chosen = free != buffers_.end() ? *free : buffers_.back();
  if (chosen.use_count() != 1 || chosen->size() < size) {
    chosen.reset();
    chosen = std::make_shared<const Buffer>(size);
  }
  if (result.type() != type || result.shape() != shape) result = {type, shape, {}};
  result.point_at({chosen->data(), size}, chosen);
  return chosen->data();
}

void ResultBuffers::set(Tensor& result, const Tensor& tensor) {
  // Assigning reuses the memory of the result's shape, so that `place` has no new one to allocate.
  result = tensor;
  if (tensor.owner() || is_container(tensor.type())) return;
  copy_to(tensor.bytes(), place(result, tensor.type(), tensor.shape()));
}

}  // namespace tilefold
