// Shapes with strides: how a value lies in memory.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <tilefold/types.hpp>

namespace tilefold {

inline constexpr std::size_t max_rank = 12;

using Strides = std::vector<Index>;
/// Axes, from the outermost in memory to the innermost.
using AxisOrder = std::vector<std::size_t>;

/// Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ... The stride of an axis of size 1
/// means nothing.
struct View {
  Shape shape{};
  Strides strides{};
  Index offset = 0;

  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  [[nodiscard]] Index count() const;
  /// Seen as images, a value has the batch first, and rows and columns last. With three axes it has one row.
  [[nodiscard]] Index height() const { return rank() >= 4 ? shape[rank() - 2] : 1; }
};

AxisOrder planar_order(std::size_t rank);
/// Axis 1 goes innermost.
AxisOrder channels_last_order(std::size_t rank);
/// The axes, largest stride first.
AxisOrder order_of(const View& view);

/// Leaves no gap between elements.
View packed_view(const Shape& shape, const AxisOrder& order);
/// Row-major, as ONNX lays tensors out.
View planar_view(const Shape& shape);
bool is_planar(const View& view);

/// The distance between pixels, if each pixel's channels are adjacent and all pixels are evenly spaced.
std::optional<Index> pixel_stride(const View& view);

/// The same elements, in the same row-major order, under another shape; nothing if strides cannot express it.
std::optional<View> reshaped(const View& view, const Shape& shape);
/// Axis i of the result is axis `axes[i]` of the view.
View permuted(const View& view, const AxisOrder& axes);
/// Strides that repeat the view over `shape`, by NumPy's rule.
Strides broadcast_strides(const View& view, const Shape& shape);
/// Throws if the shapes do not broadcast together.
Shape broadcast_shape(const Shape& a, const Shape& b);

}  // namespace tilefold
