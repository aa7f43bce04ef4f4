#include "graph/view.hpp"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.hpp"
#include "core/error.hpp"

namespace tilefold {

Index View::count() const { return checked_product(shape); }

AxisOrder planar_order(std::size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder channels_last_order(std::size_t rank) {
  AxisOrder order = planar_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

AxisOrder order_of(const View& view) {
  AxisOrder order;
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    const auto is_inner = [&](std::size_t other) { return view.strides[other] < view.strides[axis]; };
    order.insert(std::ranges::find_if(order, is_inner), axis);
  }
  return order;
}

View packed_view(const Shape& shape, const AxisOrder& order) {
  checked_product(shape);
  View view{shape, Strides(shape.size())};
  Index stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    view.strides[order[i]] = stride;
    stride *= std::max<Index>(shape[order[i]], 1);
  }
  return view;
}

View planar_view(const Shape& shape) { return packed_view(shape, planar_order(shape.size())); }

bool is_planar(const View& view) {
  const Index count = view.count();
  const auto flat = reshaped(view, {count});
  return count <= 1 || (flat && flat->strides[0] == 1);
}

std::optional<Index> pixel_stride(const View& view) {
  if (view.rank() < 2) return {};
  const Index channels = view.shape[1];
  if (view.count() == 0) return channels;
  const Index pixels = view.count() / channels;
  const auto matrix = reshaped(permuted(view, channels_last_order(view.rank())), {pixels, channels});
  if (!matrix || (channels > 1 && matrix->strides[1] != 1)) return {};
  return pixels == 1 ? channels : matrix->strides[0];
}

std::optional<View> reshaped(const View& view, const Shape& shape) {
  View result = planar_view(shape);
  if (view.count() == 0) return result;
  result.offset = view.offset;

  // From the inside out, each new axis takes its elements from an evenly spaced run of the old axes.
  std::size_t next = view.rank();
  Index left = 1;
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      --next;
      if (view.shape[next] == 1) continue;
      if (left == 1) stride = view.strides[next];
      if (view.strides[next] != stride * left) return {};
      left *= view.shape[next];
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return result;
}

View permuted(const View& view, const AxisOrder& axes) {
  View result{.offset = view.offset};
  for (const std::size_t axis : axes) {
    result.shape.push_back(view.shape[axis]);
    result.strides.push_back(view.strides[axis]);
  }
  return result;
}

Strides broadcast_strides(const View& view, const Shape& shape) {
  Strides strides(shape.size());
  const std::size_t added = shape.size() - view.rank();
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != 1) strides[added + axis] = view.strides[axis];
  }
  return strides;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    Index& size = result[result.size() - shorter.size() + axis];
    if (size == 1) size = shorter[axis];
    require(shorter[axis] == 1 || shorter[axis] == size, "shapes ", a, " and ", b, " do not broadcast");
  }
  return result;
}

}  // namespace tilefold
