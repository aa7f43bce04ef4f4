// The strided-copy engine, behind every change of layout, transpose, slice and concatenation.
#pragma once

#include "ops/context.hpp"
#include "ops/engines/strided_loops.hpp"

namespace tilefold {

/// Copies between two views of one shape, with their offsets. Only the source may have strides below 1.
class StridedCopy {
 public:
  StridedCopy(const View& from, const View& to, DataType type, std::optional<PixelAxes> pixel_axes = {});

  void run(const std::byte* source, std::byte* destination, const RunContext& context) const;
  /// Copies a region of the views, which need `pixel_axes`, from an input of the run to its output.
  void run(const RunContext& context, std::size_t input, const Region& region) const;

 private:
  Loops loops_;
  Index from_offset_;
  Index to_offset_;
  std::size_t width_;
};

/// A new tensor with the view's elements in row-major order, made on the calling thread.
Tensor gathered(DataType type, const std::byte* data, const View& view, const KernelTable& kernels);

/// Copies a matrix of floats, on the calling thread.
void copy_matrix(const KernelTable& kernels, Index rows, Index columns, const MatrixView& from, float* to,
                 Steps to_steps);
/// The same for elements of any width.
void copy_matrix(const KernelTable& kernels, std::size_t width, Index rows, Index columns,
                 const std::byte* from, Steps from_steps, std::byte* to, Steps to_steps);

/// Ends a view operator: each output, already set, has the elements of its view in row-major order.
Kernel copy_views(OpContext& op, std::vector<View> views);

}  // namespace tilefold
