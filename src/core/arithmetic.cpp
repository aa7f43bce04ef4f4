#include "core/arithmetic.hpp"

#include "core/error.hpp"

namespace tilefold {

Index checked_product(std::span<const Index> sizes) {
  Index product = 1;
  bool empty = false;
  for (const Index size : sizes) {
    require(size >= 0, "a size is negative (", size, ")");
    if (size > max_size / product) {
      fail(ErrorCode::over_limit, "size ", Shape(sizes.begin(), sizes.end()), " is over the limit of ",
           max_size);
    }
    if (size == 0) {
      empty = true;
    } else {
      product *= size;
    }
  }
  return empty ? 0 : product;
}

}  // namespace tilefold
