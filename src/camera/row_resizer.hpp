// The horizontal half of resizing: from one row of a frame to rows of levels, as wide as the picture is in
// the input. Only the pixels that the filter reaches are read and converted.
#pragma once

#include <array>
#include <vector>

#include "camera/pixels.hpp"
#include "camera/placement.hpp"
#include "microkernels/frame_rows.hpp"

namespace tilefold::camera {

class RowResizer {
 public:
  /// One thread's samples, and the rows that they were gathered from, as two rows may share their chroma.
  struct Gathered {
    std::uint8_t* samples = nullptr;
    std::array<const std::uint8_t*, 3> from{};
  };

  /// Takes the memory that a bilinear filter may need for so many columns.
  RowResizer(const FrameKernels& kernels, Index columns, bool grey);

  /// Makes its tables again, unless they were for the same columns of the same format.
  void prepare(const Frame& frame, const FramePixels& pixels, const Placement& x);

  /// 3 for red, green and blue, or 1 for grey.
  [[nodiscard]] Index planes() const { return planes_; }
  [[nodiscard]] Index taps() const { return taps_; }
  /// The size of `Gathered::samples`, for this frame and for any with a bilinear filter.
  [[nodiscard]] Index gathered_bytes() const { return 3 * component_bytes_; }

  /// Writes row `y` of the crop to planes that lie `stride` apart, which must be whole blocks of `RowTaps`.
  /// Prefetches row `next_y`.
  void resize(const FramePixels& pixels, Index y, Index next_y, Gathered& gathered, float* levels,
              Index stride) const;

 private:
  struct Key {
    const Format* format = nullptr;
    Index width = 0;
    Index crop_x = 0;
    Index crop_width = 0;
    Index crop_height = 0;  ///< sets the zoom, where proportions are kept

    friend bool operator==(const Key&, const Key&) = default;
  };

  void reserve(Index samples);
  void make_tables(const FramePixels& pixels, const Placement& x);

  const FrameKernels& kernels_;
  bool grey_;
  Key key_;
  YuvFactors factors_{};
  Index planes_ = 0;
  Index taps_ = 0;
  Index columns_ = 0;
  Index component_bytes_ = 0;
  std::vector<Triangle> filters_;
  std::vector<float> weights_;
  std::array<std::vector<ByteShuffle>, 3> shuffles_;
};

}  // namespace tilefold::camera
