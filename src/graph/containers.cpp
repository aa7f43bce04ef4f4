#include "graph/containers.hpp"

#include "core/buffer.hpp"
#include "core/error.hpp"
#include "core/platform.hpp"
#include "core/ranges.hpp"

namespace tilefold {

void require_tensor(DataType type, std::string_view role, std::string_view name) {
  if (!is_container(type)) return;
  fail(role, quote(name), " must be a tensor, not ",
       type == sequence_type ? "a sequence" : "an empty optional");
}

Tensor owning(const Tensor& tensor) {
  if (tensor.owner()) return tensor;
  const auto copy = std::make_shared<const Buffer>(tensor.bytes().size());
  copy_to(tensor.bytes(), copy->data());
  return {tensor.type(), tensor.shape(), {copy->data(), copy->size()}, copy};
}

bool is_aligned(const Tensor& tensor) {
  return tensor.bytes().empty() ||
         reinterpret_cast<std::uintptr_t>(tensor.bytes().data()) % size_of(tensor.type()) == 0;
}

Tensor aligned(const Tensor& tensor) {
  if (is_aligned(tensor)) return tensor;
  Tensor copy = owning({tensor.type(), tensor.shape(), tensor.bytes()});
  evict({tensor.bytes(), tensor.owner()});
  return copy;
}

}  // namespace tilefold
