// One pass from a frame to an input. Each thread takes some rows of the input. It resizes the frame's rows
// that those draw on, keeps the latest in a ring, and blends them, which also normalises. A row that is not
// to be planar float32 is then interleaved and rounded, while it is in the cache.
#pragma once

#include <cstddef>

#include "camera/row_resizer.hpp"
#include "camera/target.hpp"
#include "core/parallel.hpp"

namespace tilefold::camera {

class Conversion {
 public:
  Conversion(Target target, const FrameOptions& frame_options, const Options& options);

  [[nodiscard]] const Target& target() const { return target_; }

  /// Writes one item of the batch. Throws an `Error` for a faulty frame, before it has written anything.
  FrameMapping run(const Frame& frame, std::byte* item);

 private:
  class Band;

  /// Makes sure of each thread's scratch, with a ring of so many rows.
  void reserve(Index ring_rows);

  Target target_;
  FrameOptions options_;
  const KernelTable& table_;
  const FrameKernels& kernels_;
  RowResizer resizer_;
  Index stride_;  ///< between rows of floats in the scratch
  std::vector<float> ones_;
  Threads threads_;
  Workers workers_;
};

}  // namespace tilefold::camera
