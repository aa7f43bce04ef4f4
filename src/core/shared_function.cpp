#include "core/shared_function.hpp"

namespace tilefold {

std::shared_ptr<const void> share_object(const void* object, void (*destroy)(const void*)) {
  return {object, destroy};
}

}  // namespace tilefold
